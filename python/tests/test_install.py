"""Installs as users do, into a new environment outside the checkout."""

import shutil
import sys
from pathlib import Path

import pytest
import torch
from support import SOURCE, run

ALONE = """
import importlib.metadata, importlib.resources, sys, numpy, poolc
assert poolc.__file__.startswith(sys.prefix)
assert poolc.__version__ == importlib.metadata.version("poolc")
assert {d.name for d in importlib.metadata.distributions()} - {"pip", "setuptools"} == {"numpy", "poolc"}
assert (importlib.resources.files("poolc") / "py.typed").is_file()
assert poolc.max_pool(numpy.float32([[[1, 3, 2, 0]]]), kernel=2).tolist() == [[[3, 2]]]
assert poolc.counters()["compiles"] == 1
"""

# Triton holds an LLVM of its own.
BESIDE_OTHERS = """
import sys
sys.path.append(sys.argv[1])
import {}, triton._C.libtriton, poolc.torch
assert poolc.__file__.startswith(sys.prefix)
x = torch.randn(2, 8, 32, 32)
assert torch.equal(poolc.torch.max_pool2d(x, 3, 2, 1), torch.nn.functional.max_pool2d(x, 3, 2, 1))
assert poolc.counters()["compiles"] == 1
"""


@pytest.fixture
def repository(tmp_path):
    """Holds the checkout's files as they are now, committed or not."""
    folder = tmp_path / "repository"
    left_out = shutil.ignore_patterns(".*", "build-*", "__pycache__")
    shutil.copytree(
        SOURCE,
        folder,
        ignore=lambda at, names: left_out(at, names) | ({"build", "dist"} if at == str(SOURCE) else set()),
    )
    for command in ["init"], ["add", "."], ["commit", "-m", "All"]:
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", *command, cwd=folder)
    return folder


def test_install(repository, tmp_path, monkeypatch):
    """pip builds a wheel on the way."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POOLC_CACHE", "off")
    run(sys.executable, "-m", "venv", "fresh")
    run("fresh/bin/pip", "install", "--no-compile", f"git+{repository.as_uri()}")
    shutil.rmtree(repository)

    run("fresh/bin/python", "-c", ALONE)
    for imports in "torch, triton, poolc", "poolc, triton, torch":
        run("fresh/bin/python", "-c", BESIDE_OTHERS.format(imports), Path(torch.__file__).parents[1])
    assert " 0 failed" in run("fresh/bin/poolc", "test", SOURCE / "specs/models/resnet50.json").stdout
    assert "pip install onnx" in run("fresh/bin/poolc", "import", "model.onnx", status=1).stderr
