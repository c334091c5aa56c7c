"""Where in the user's program a pooling call comes from."""

import sys
from collections.abc import Hashable, Iterator
from pathlib import Path
from types import FrameType
from typing import Any


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        yield frame
        frame = frame.f_back


def _module_name(torch: Any) -> str | None:
    """Of the innermost running module, within the outermost. Unlike an object, a name is the same in a copy
    of the model, and a module that is made anew for each call has none."""
    calling = torch.nn.Module._call_impl.__code__
    running = [frame.f_locals["self"] for frame in _frames() if frame.f_code is calling]
    names = running[-1].named_modules() if running else ()
    return next((name for name, module in names if module is running[0]), None)


def place_of_call() -> Hashable:
    """The nearest line outside poolc and PyTorch, and the module that is running."""
    torch: Any = sys.modules.get("torch")
    libraries = tuple(f"{Path(file).parent}/" for file in (__file__, getattr(torch, "__file__", __file__)))
    lines = ((frame.f_code.co_filename, frame.f_lineno) for frame in _frames())
    line = next((line for line in lines if not line[0].startswith(libraries)), None)
    return line, _module_name(torch) if hasattr(torch, "nn") else None
