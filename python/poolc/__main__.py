"""`python -m poolc`, and the `poolc` that pip installs: `import` is here, and the program does the rest."""

import argparse
import contextlib
import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from ._output import is_stream


def _dimension(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name or not size.strip().isdecimal() or not 0 < int(size) < 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=SIZE, with a size from 1 to 2^31-1")
    return name.strip(), int(size)


def _shape(text: str) -> tuple[str, list[int]]:
    name, _, sizes = text.rpartition("=")
    try:
        return name.strip(), [_dimension(f"{name}={size}")[1] for size in sizes.split(",")]
    except argparse.ArgumentTypeError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not INPUT=SIZE,SIZE,..., with sizes from 1 to 2^31-1"
        ) from None


def _import_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "poolc import", description="Writes an ONNX or LiteRT model's pooling layers as specs."
    )
    parser.add_argument("model", metavar="MODEL", type=Path, help="an .onnx or a .tflite file")
    parser.add_argument("-o", "--output", metavar="SPECS.json", type=Path, help="default: standard output")
    parser.add_argument(
        "--dim",
        metavar="NAME=SIZE",
        type=_dimension,
        action="append",
        default=[],
        help="the size of a symbolic dimension; default: it stays open",
    )
    parser.add_argument(
        "--shape",
        metavar="INPUT=SIZE,...",
        type=_shape,
        action="append",
        default=[],
        help="the whole shape of an input",
    )
    return parser


def _fail(status: int, message: str) -> int:
    print(f"poolc import: {message}", file=sys.stderr)
    return status


def _may_replace(path: Path) -> bool:
    """Whether the file is empty, a .json file without a spec, or an import that nobody has added to."""
    text = path.read_bytes()
    if not text or (path.suffix == ".json" and b"{" not in text):
        return True
    if not re.fullmatch(rb'\[\n(  \{"name": .*\n)+\]\n', text):
        return False
    try:
        return not any({"cases", "note", "error"} & spec.keys() for spec in json.loads(text))
    except (ValueError, AttributeError):
        return False


def _check_output(output: Path, model: Path) -> None:
    resolved = Path(os.path.realpath(output))  # it may be spelled through a folder that is yet to be made
    if any(path.exists() and path.samefile(model) for path in (output, resolved)):
        raise ValueError("the output would overwrite the model")
    if resolved.is_file() and not is_stream(output) and not _may_replace(resolved):
        raise ValueError(
            f"will not replace {output}, which is not an earlier import; choose another output or remove it"
        )


@contextlib.contextmanager
def _interrupts_held() -> Iterator[None]:
    arrived: list[int] = []
    earlier = {
        number: signal.signal(number, lambda number, _: arrived.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


def _import(arguments: list[str]) -> int:
    from .importers import from_onnx, from_tflite

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback.
    options = _import_parser().parse_args(arguments)
    tflite = options.model.suffix.lower() in (".tflite", ".lite")
    if tflite and options.dim:
        return _fail(2, "the dimensions of a LiteRT model have no names; use --shape")
    try:
        if options.output:
            _check_output(options.output, options.model)
        if tflite:
            imported = from_tflite(options.model, shapes=dict(options.shape))
        else:
            imported = from_onnx(options.model, dims=dict(options.dim), shapes=dict(options.shape))
    except ImportError as error:
        return _fail(1, f"{error}; install it with: pip install {'ai-edge-litert' if tflite else 'onnx'}")
    except (OSError, ValueError) as error:
        return _fail(2, f"{options.model}: {error}")

    for layer, reason in imported.skipped:
        print(f'{options.model}: left out "{layer}": {reason}', file=sys.stderr)
    if not imported.specs:
        return _fail(1, f"{options.model} has no pooling layer that can be written as a spec")
    if not options.output:
        print(imported.to_json(), end="")
        return 0
    try:
        # A pipe may wait for its reader, and Ctrl-C must end that.
        with contextlib.nullcontext() if is_stream(options.output) else _interrupts_held():
            imported.write(options.output)
    except OSError as error:
        return _fail(1, f"cannot write {options.output}: {error.strerror}")
    print(f"{options.output}: {len(imported.specs)} specs for {len(imported.names)} layers", file=sys.stderr)
    return 0


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["import"]:
        sys.exit(_import(arguments[1:]))
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(
            "poolc import MODEL -o SPECS.json writes the pooling of an .onnx or .tflite file as specs.\n",
            flush=True,
        )
    os.execv(Path(__file__).with_name("poolc"), ["poolc", *arguments])


if __name__ == "__main__":
    main()
