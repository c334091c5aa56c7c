"""The windows of ONNX's pooling operators, as the keys of a spec."""

from typing import Any

from .._spec import OpenShape, describe

Keys = dict[str, Any]

OPS = {"MaxPool": "max", "AveragePool": "avg", "LpPool": "lp"}


def window_keys(attributes: Keys) -> Keys:
    if "kernel_shape" not in attributes:
        raise ValueError("it has no kernel_shape")
    rank = len(attributes["kernel_shape"])
    keys = {"kernel": attributes["kernel_shape"], "stride": attributes.get("strides") or [1] * rank}
    auto_pad, pads = attributes.get("auto_pad", b"").decode().lower(), attributes.get("pads", [])
    if pads and len(pads) != 2 * rank:
        raise ValueError(f"it has {len(pads)} pads for {rank} axes")
    if auto_pad not in ("", "notset"):
        keys["pad"] = auto_pad
    elif any(pads):
        keys["pad"] = [[pads[axis], pads[rank + axis]] for axis in range(rank)]
    if any(dilation != 1 for dilation in attributes.get("dilations", [])):
        keys["dilation"] = attributes["dilations"]
    if attributes.get("ceil_mode"):
        keys["ceil_mode"] = True
    return keys


def count_windows(shape: OpenShape, window: Keys) -> OpenShape:
    """Along each spatial axis of an N, C, ... shape."""
    return list(describe({"op": "max", "input": shape, **window}).outputs[0].shape[1:])


def settled_window(shape: OpenShape, attributes: Keys) -> Keys:
    """ceil_mode has no agreed meaning beside VALID, so the two pass only where it changes nothing."""
    window = window_keys(attributes)
    if window.get("pad") == "valid" and window.pop("ceil_mode", False):
        down, up = count_windows(shape, window), count_windows(shape, window | {"pad": 0, "ceil_mode": True})
        if any(count is None and stride > 1 for count, stride in zip(down, window["stride"], strict=False)):
            raise ValueError(
                "VALID with ceil_mode has two meanings at some sizes; "
                "give the sizes of the inputs with --dim or --shape"
            )
        if down != up:
            raise ValueError(
                f"VALID with ceil_mode gives {down} windows by ONNX's text, and {up} in ONNX Runtime"
            )
    return window
