"""What `python -m poolc import -o` and `Imported.write` may replace, and how."""

import os
import resource
import subprocess
import sys
from functools import partial

import onnx
import pytest
from onnx import helper

from poolc.importers import from_onnx


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 1, 4]) for name in "xy")
    node = helper.make_node("MaxPool", ["x"], ["y"], kernel_shape=[1])
    onnx.save(helper.make_model(helper.make_graph([node], "net", [x], [y])), "model.onnx")


def import_to(output, **options):
    command = [sys.executable, "-m", "poolc", "import", "model.onnx", "-o", output]
    return subprocess.run(command, check=False, **options).returncode


@pytest.mark.parametrize("output", ["link", "new/../model.onnx", "main.c", "mine.json"])
def test_other_files_are_not_replaced(tmp_path, output):
    os.link("model.onnx", "link")
    (tmp_path / "main.c").write_text("int main(void);\n")
    (tmp_path / "mine.json").write_text('[\n  {"name": "a", "note": "by hand"}\n]\n')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert import_to(output) == 2
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_earlier_import_is_replaced_and_keeps_its_mode(tmp_path):
    assert import_to("specs.json") == 0
    (tmp_path / "specs.json").chmod(0o640)
    assert import_to("specs.json") == 0
    assert (tmp_path / "specs.json").stat().st_mode & 0o777 == 0o640


def test_standard_output_is_written_through(tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    with (tmp_path / "log").open("a") as log:
        assert import_to("stdout", stdout=log) == 0
    assert (tmp_path / "log").read_text().startswith("earlier\n[\n")


def test_writing_from_python_follows_a_link_and_keeps_the_mode(tmp_path):
    (tmp_path / "private.json").touch(0o600)
    (tmp_path / "link.json").symlink_to("private.json")
    imported = from_onnx("model.onnx")
    imported.write("link.json")
    assert (tmp_path / "private.json").read_text() == imported.to_json()
    assert (tmp_path / "private.json").stat().st_mode & 0o777 == 0o600


def test_a_failed_write_keeps_the_old_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "specs.json").write_text("[]\n")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (8, 8))
    assert import_to("specs.json", preexec_fn=limit, stderr=subprocess.PIPE) == 1
    assert (tmp_path / "specs.json").read_text() == "[]\n"
    assert sorted(os.listdir()) == ["model.onnx", "specs.json"]
