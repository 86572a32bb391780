"""How a model is stored: its graphs' weights rounded to 8 bits, and shared in one file."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lockon.core.files import replacing, write_text
from lockon.runtime.model import SETTINGS, WEIGHTS

_SHARED_FROM, QUANTISED_FROM = 1024, 65536
"""Tensors with fewer numbers than these stay inside their graph, and at full precision."""


def in_bytes(values: np.ndarray, within: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Round to int8, and give the scales, each of which spans the axes ``within``."""
    scale = np.abs(values).max(within, keepdims=True) / 127 + 1e-20
    return np.rint(values / scale).astype(np.int8), scale


def quantise(graph: onnx.GraphProto) -> None:
    """Store large tensors as int8. The runtime turns them back into floats as it loads them."""
    for tensor in list(graph.initializer):
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.size < QUANTISED_FROM or values.dtype != np.float32:
            continue
        # One scale for each output channel: a matrix's columns, a convolution's filters.
        within = (0,) if values.ndim == 2 else tuple(range(1, values.ndim))
        whole, scale = in_bytes(values, within)
        tensor.CopyFrom(numpy_helper.from_array(whole, f"{name}.int8"))
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name]))
        graph.node.insert(
            0,
            helper.make_node(
                "Cast", [f"{name}.int8"], [f"{name}.float"], to=onnx.TensorProto.FLOAT
            ),
        )


def share_weights(graphs: list[onnx.ModelProto]) -> bytes:
    """Move the tensors into one file, each once, since graphs hold the same backbone."""
    weights, places = bytearray(), {}
    for tensor in (tensor for model in graphs for tensor in model.graph.initializer):
        if np.prod(tensor.dims) < _SHARED_FROM:
            continue
        digest = hashlib.sha256(tensor.raw_data).digest()
        if digest not in places:
            weights += bytes(-len(weights) % 64)
            places[digest] = len(weights)
            weights += tensor.raw_data
        onnx.external_data_helper.set_external_data(
            tensor, WEIGHTS, places[digest], len(tensor.raw_data)
        )
        tensor.ClearField("raw_data")
    return bytes(weights)


def write_folder(folder: Path, files: dict[str, bytes], settings: Any) -> None:
    """Write a model's files, and last its ``settings``, a dataclass."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    write_text(folder / SETTINGS, json.dumps(asdict(settings), indent=1) + "\n")
