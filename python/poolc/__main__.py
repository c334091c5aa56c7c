"""`python -m poolc`, and the `poolc` that pip installs: `import` is here, and the program does the rest."""

import argparse
import os
import sys
from pathlib import Path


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
        "poolc import", description="Writes an ONNX model's pooling layers as specs."
    )
    parser.add_argument("model", metavar="MODEL.onnx", type=Path)
    parser.add_argument("-o", "--output", metavar="SPECS.json", type=Path, help="default: standard output")
    parser.add_argument(
        "--dim",
        metavar="NAME=SIZE",
        type=_dimension,
        action="append",
        default=[],
        help="the size of a symbolic dimension",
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


def _import(arguments: list[str]) -> int:
    from .importers import from_onnx

    options = _import_parser().parse_args(arguments)
    try:
        if options.output and options.output.exists() and options.output.samefile(options.model):
            raise ValueError("the output would overwrite the model")
        imported = from_onnx(options.model, dims=dict(options.dim), shapes=dict(options.shape))
    except ImportError as error:
        return _fail(1, f"{error}; install it with: pip install onnx")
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
        print("poolc import MODEL.onnx -o SPECS.json writes a model's pooling layers as specs.\n", flush=True)
    os.execv(Path(__file__).with_name("poolc"), ["poolc", *arguments])


if __name__ == "__main__":
    main()
