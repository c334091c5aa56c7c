"""From a torchvision model to specs, to a library that needs no poolc, to results checked against the model."""

import argparse
import ctypes
import subprocess
import sys
from functools import partial
from pathlib import Path

import torch
import torchvision
from poolc.importers import from_torch


def build_library(specs: Path) -> ctypes.CDLL:
    stem = specs.with_suffix("")
    subprocess.run(
        [sys.executable, "-m", "poolc", "compile", specs, "--emit", "obj", "-o", stem],
        check=True,
    )
    library = specs.with_name("libpools.so").resolve()
    subprocess.run(
        ["cc", "-shared", "-o", library, stem.with_suffix(".o"), "-lm"], check=True
    )
    return ctypes.CDLL(str(library))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", type=Path, help="gets pools.json, pools.h, pools.o and libpools.so"
    )
    parser.add_argument(
        "--model",
        default="resnet18",
        choices=torchvision.models.list_models(torchvision.models),
        metavar="NAME",
    )
    parser.add_argument(
        "--weights", help="such as DEFAULT, which downloads them; random if left out"
    )
    options = parser.parse_args()

    model = torchvision.models.get_model(options.model, weights=options.weights).eval()
    image = torch.randn(1, 3, 224, 224)
    imported = from_torch(model, image)
    imported.write(options.folder / "pools.json")
    library = build_library(options.folder / "pools.json")

    checked = []

    def check(
        layer: str,
        function: str,
        _: object,
        inputs: tuple[torch.Tensor],
        expected: torch.Tensor,
    ) -> None:
        x, y = inputs[0].contiguous(), torch.full(expected.shape, torch.nan)
        library[function](ctypes.c_void_p(x.data_ptr()), ctypes.c_void_p(y.data_ptr()))
        torch.testing.assert_close(
            y, expected, rtol=0, atol=1e-5 * float(x.abs().max())
        )
        print(f"{layer}: {function}() on {tuple(x.shape)}")
        checked.append(layer)

    # A module's hook sees the input and output of its pooling, unless that is only a part of its forward().
    for layer, module in model.named_modules():
        functions = {function for name, function in imported.names if name == layer}
        if "Pool" in type(module).__name__ and len(functions) == 1:
            module.register_forward_hook(partial(check, layer, functions.pop()))
    with torch.no_grad():
        model(image)
    print(
        f"{len(checked)} layers agree with the model, of the {len(imported.names)} that it has"
    )


if __name__ == "__main__":
    main()
