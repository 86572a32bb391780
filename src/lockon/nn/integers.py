"""A search graph in 8-bit integers, which takes a half to three quarters of the time on a CPU.

Weights have 7 bits. CPUs without VNNI add pairs of uint8 x int8 products in 16 bits, which would
saturate with 8; with 7, every CPU computes the same sums.
"""

import logging
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.utils import Extractor

from lockon.nn.ranges import even_out, samples
from lockon.nn.rounding import round_weights

_GREY = 116
"""The byte that stands for zero, and so is what the stem pads with."""


def _widen_stem(model: onnx.ModelProto) -> None:
    """Make the first convolution read the patch's own bytes, four pixels at a time.

    Integer kernels want channels in fours, and take five times as long on three. So each row is
    seen as cells of 12 bytes, from which the 3 x 3 convolution at stride 2 makes two outputs each.
    The colours' normalising is folded into its weights.
    """
    graph = model.graph
    stem = next(node for node in graph.node if node.op_type == "Conv")
    relu = next(node for node in graph.node if stem.output[0] in node.input)
    tensors = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    weight, bias = (tensors[name] for name in stem.input[1:])
    normalise = Extractor(onnx.shape_inference.infer_shapes(model)).extract_model(
        ["patch"], [stem.input[0]]
    )
    greys = np.array([_GREY, _GREY + 1], np.uint8).reshape(2, 1, 1, 1).repeat(3, 3)
    offset, above = ReferenceEvaluator(normalise).run(None, {"patch": greys})[0]  # type: ignore[index]
    wide = np.zeros((2, len(weight), 3, 8, 3), np.float32)
    wide[0, :, :, 3:6] = wide[1, :, :, 5:8] = (weight * (above - offset)).transpose(0, 2, 3, 1)
    constants = {
        "stem.weight": wide.reshape(-1, 3, 2, 12).transpose(0, 3, 1, 2),
        "stem.bias": np.tile(bias + (weight * offset).sum((1, 2, 3)), 2),
        "stem.cells": np.array([0, 0, -1, 12]),
        "stem.pixels": np.array([0, 0, -1, len(weight)]),
        "stem.grey": np.array(_GREY, np.float32),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    steps: list[tuple[str, str, list[str], dict]] = [
        ("Reshape", "stem.rows", ["stem.cells"], {}),
        ("Transpose", "stem.bytes", [], {"perm": [0, 3, 1, 2]}),
        ("Cast", "stem.floats", [], {"to": onnx.TensorProto.FLOAT}),
        ("Sub", "stem.centred", ["stem.grey"], {}),
        (
            "Conv",
            "stem.sums",
            ["stem.weight", "stem.bias"],
            {"strides": [2, 1], "pads": [1, 1, 1, 0]},
        ),
        ("Relu", "stem.pairs", [], {}),
        ("Transpose", "stem.pairs_last", [], {"perm": [0, 2, 3, 1]}),
        ("Reshape", "stem.last", ["stem.pixels"], {}),
        ("Transpose", relu.output[0], [], {"perm": [0, 3, 1, 2]}),
    ]
    nodes, source = [], "patch"
    for operator, result, others, attributes in steps:
        nodes.append(helper.make_node(operator, [source, *others], [result], result, **attributes))
        source = result
    replaced = {node.output[0] for node in (*normalise.graph.node, stem, relu)}
    nodes += [node for node in graph.node if node.output[0] not in replaced]
    graph.ClearField("node")
    graph.node.extend(nodes)


def _backbone(graph: onnx.GraphProto) -> list[str]:
    """Name the stem's nodes, and the convolutions and sums that follow on from them."""
    names, known = [], {tensor.name for tensor in graph.initializer} | {"stem.centred"}
    for node in graph.node:
        follows = node.op_type in ("Conv", "Relu", "Add") or node.input[0].startswith("stem.")
        if follows and known.issuperset(node.input):
            names.append(node.name)
            known.update(node.output)
    return names


def _drop_unused(graph: onnx.GraphProto) -> None:
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)
    graph.ClearField("value_info")


def _read_bytes(graph: onnx.GraphProto) -> None:
    """The stem's input was quantised back into the very bytes that it came from: use those."""
    (back,) = (node.output[0] for node in graph.node if "stem.centred" in node.input)
    for node in list(graph.node):
        if node.output[0] in ("stem.floats", "stem.centred", back):
            graph.node.remove(node)
        elif back in node.input:
            node.input[0] = "stem.bytes"


def with_integer_products(model: onnx.ModelProto, kept: list[str] | None = None) -> onnx.ModelProto:
    """Turn the products with weights into integer ones, but for the nodes that are ``kept``.

    Their inputs are scaled as they come, so they need no calibration.
    """
    from onnxruntime import quantization

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.onnx")
        quantization.quantize_dynamic(
            model,
            path,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,
            weight_type=quantization.QuantType.QInt8,
            nodes_to_exclude=kept,
        )
        model = onnx.load(path)
    for tensor in model.graph.initializer:  # only raw bytes can be moved to the shared file
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    return model


def with_float_products(model: onnx.ModelProto) -> onnx.ModelProto:
    """Undo ``with_integer_products`` for GPUs, on which its operators fall back to the CPU.

    The weights stay stored as they are, and the runtime turns them into floats as it loads them.
    """
    floats = onnx.ModelProto()
    floats.CopyFrom(model)
    reader = {name: node for node in model.graph.node for name in node.input}
    maker = {name: node for node in model.graph.node for name in node.output}
    nodes, replaced = [], set()
    for node in model.graph.node:
        if node.op_type != "MatMulInteger":
            nodes.append(node)
            continue
        # It is followed by a cast, and by a product with the scales of both of its inputs.
        cast = reader[node.output[0]]
        scaled = reader[cast.output[0]]
        scales, quantiser = maker[scaled.input[1]], maker[node.input[0]]
        whole, weight = f"{node.name}.whole", f"{node.name}.weight"
        nodes += [
            helper.make_node("Cast", [node.input[1]], [whole], to=onnx.TensorProto.FLOAT),
            helper.make_node("Mul", [whole, scales.input[1]], [weight]),
            helper.make_node("MatMul", [quantiser.input[0], weight], scaled.output),
        ]
        replaced |= {each.name for each in (cast, scaled, scales, quantiser)}
    floats.graph.ClearField("node")
    floats.graph.node.extend(node for node in nodes if node.name not in replaced)
    return floats


def in_integers(search: onnx.ModelProto) -> onnx.ModelProto:
    """Give a MobileNet's search graph in integers. Its patch's side must be a multiple of 4."""
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        get_next = staticmethod(partial(next, samples(search.graph), None))

    model = onnx.ModelProto()
    model.CopyFrom(search)
    even_out(model)
    _widen_stem(model)
    _drop_unused(model.graph)
    round_weights(model, _backbone(model.graph))
    exact = {"scale": np.array(1, np.float32), "zero_point": np.array(_GREY, np.uint8)}
    logging.disable(logging.WARNING)  # the quantiser advises a folding that has been done
    try:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "graph.onnx")
            quantization.quantize_static(
                model,
                path,
                Samples(),
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_quantize=_backbone(model.graph),
                extra_options={"TensorQuantOverrides": {"stem.centred": [exact]}},
            )
            model = onnx.load(path)
        _read_bytes(model.graph)
        model = with_integer_products(model)
    finally:
        logging.disable(logging.NOTSET)
    _drop_unused(model.graph)
    return model
