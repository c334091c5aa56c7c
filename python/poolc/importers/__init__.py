"""A model's pooling layers as specs. Each importer loads its framework only when called."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ._imported import Imported

if TYPE_CHECKING:
    import onnx
    import torch

__all__ = ["Imported", "from_onnx", "from_tflite", "from_torch"]


def from_onnx(
    model: "onnx.ModelProto | str | os.PathLike[str]",
    *,
    dims: Mapping[str, int] | None = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
) -> Imported:
    """`dims` gives sizes to symbolic dimensions, and `shapes` whole shapes to inputs, by their names.

    Sizes that are still unknown stay open.
    """
    from ._onnx import import_model

    return import_model(model, dims or {}, shapes or {})


def from_tflite(
    model: bytes | str | os.PathLike[str], *, shapes: Mapping[str, Sequence[int]] | None = None
) -> Imported:
    """`shapes` gives whole shapes to inputs, by their names. The model is then run once, on zeros.

    Without it, sizes that the model leaves open stay open.
    """
    from ._tflite import import_model

    return import_model(model, shapes or {})


def from_torch(model: "torch.nn.Module", /, *args: Any, **kwargs: Any) -> Imported:
    """Runs `model(*args, **kwargs)` once, and notes each pooling that it does, by a module or a function."""
    from ._torch import import_model

    return import_model(model, args, kwargs)
