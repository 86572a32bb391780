"""How the graphs' tensors are stored: once for both graphs and, for large models, as int8."""

import hashlib
from pathlib import Path

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper

from lockon.errors import LockonError
from lockon.nn.layers import Weights
from lockon.runtime.model import SEARCH, WEIGHTS

_SHARED_FROM, _QUANTISED_FROM = 1024, 32768
"""Numbers in a tensor. Smaller ones stay inside their graph, and at full precision."""


def quantise(graph: onnx.GraphProto) -> None:
    """Store large tensors as int8. The runtime turns them back into floats as it loads them."""
    for tensor in list(graph.initializer):
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.size < _QUANTISED_FROM or values.dtype != np.float32:
            continue
        batched = values.shape[0] == 1  # a scale for each channel, after any batch axis
        scale = (
            np.abs(values).max(tuple(range(1 + batched, values.ndim)), keepdims=True) / 127 + 1e-20
        )
        tensor.CopyFrom(
            numpy_helper.from_array(np.rint(values / scale).astype(np.int8), f"{name}.int8")
        )
        graph.initializer.append(numpy_helper.from_array(scale, f"{name}.scale"))
        graph.node.insert(0, helper.make_node("Mul", [f"{name}.float", f"{name}.scale"], [name]))
        graph.node.insert(
            0,
            helper.make_node(
                "Cast", [f"{name}.int8"], [f"{name}.float"], to=onnx.TensorProto.FLOAT
            ),
        )


def quantised_weights(folder: Path) -> Weights:
    """The network's weights that a model folder's search graph holds as int8."""
    try:
        graph = onnx.load(folder / SEARCH).graph
    except (OSError, ValueError, DecodeError, onnx.checker.ValidationError) as error:
        raise LockonError(f"cannot read the weights in {folder}: {error}") from None
    held = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    names = (name.removesuffix(".int8") for name in held if name.endswith(".int8"))
    values = {name: held[f"{name}.int8"] * held[f"{name}.scale"] for name in names}
    return {name.removeprefix("network."): torch.from_numpy(each) for name, each in values.items()}


def share(graphs: list[onnx.ModelProto]) -> bytes:
    """Move the tensors into one file, each once: both graphs hold the same backbone."""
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
