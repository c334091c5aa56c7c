"""ONNX Runtime's CPU pooling, wired to `poolc test --backend exec`.

    pip install onnx onnxruntime
    poolc test --random 200 --supports examples/exec/onnx_runtime.supports \\
        --skip-data nan --backend exec --keep-running -- python3 examples/exec/onnx_runtime.py

With --keep-running, Python starts once and reads each run from its input. Without it, the paths are arguments.
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, TensorProto, helper

SKIP = 77
OPERATORS = {"max": "MaxPool", "avg": "AveragePool", "lp": "LpPool"}


def applies(spec: dict[str, Any]) -> bool:
    """The rule that a support file cannot state, since it ties two keys together."""
    return all(
        max(pads) < kernel
        for pads, kernel in zip(spec["pad"], spec["kernel"], strict=True)
    )


def build_model(spec: dict[str, Any], x_type: int) -> ModelProto:
    before, after = zip(*spec["pad"], strict=True)
    attributes = {
        "kernel_shape": spec["kernel"],
        "strides": spec["stride"],
        "dilations": spec["dilation"],
        "pads": [*before, *after],
        "ceil_mode": int(spec["ceil_mode"]),
    }
    if spec["op"] == "avg":
        attributes["count_include_pad"] = int(spec["include_pad"])
    if spec["op"] == "lp":
        attributes["p"] = int(spec["p"])
    outputs = {"y": x_type}
    if spec.get("indices"):
        outputs["indices"] = TensorProto.INT64
    graph = helper.make_graph(
        [helper.make_node(OPERATORS[spec["op"]], ["x"], list(outputs), **attributes)],
        spec["name"],
        [helper.make_tensor_value_info("x", x_type, spec["input"])],
        [helper.make_tensor_value_info(*output, None) for output in outputs.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 22)], ir_version=10
    )


def run(spec_path: str, x_path: str, *output_paths: str) -> int:
    spec = json.loads(Path(spec_path).read_text())
    if not applies(spec):
        return SKIP
    x = np.load(x_path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = build_model(spec, helper.np_dtype_to_tensor_dtype(x.dtype))
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    outputs = session.run(None, {"x": x})
    if spec.get("indices"):
        # ONNX counts through the whole tensor, and poolc through one plane.
        plane = math.prod(x.shape[2:])
        planes = np.arange(x.size, step=plane).reshape(
            x.shape[:2] + (1,) * (x.ndim - 2)
        )
        outputs[1] = outputs[1] - planes
    for path, output in zip(output_paths, outputs, strict=True):
        np.save(path, output)
    return 0


if __name__ == "__main__":
    if len(sys.argv) > 1:
        sys.exit(run(*sys.argv[1:]))
    for line in sys.stdin:
        print("exit", run(*line.rstrip("\n").split("\t")), flush=True)
