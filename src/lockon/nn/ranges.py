"""The ranges of a backbone's maps: measured without data, and evened out before rounding.

In integers all channels of a map share 256 levels, and a trained backbone has channels that are
twenty times as loud as others.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import numpy_helper
from PIL import Image, ImageDraw, ImageFilter
from scipy.cluster.hierarchy import DisjointSet

from lockon.core.geometry import Floats
from lockon.runtime.engine import Arrays
from lockon.runtime.onnx_runtime import onnxruntime

_PATCHES, _SIDE, _LEAVES = 32, 128, 400
_SCALE_FREE = "Relu", "Add"
"""A channel's scale passes through these unchanged."""


def _dead_leaves(rng: np.random.Generator) -> np.ndarray:
    """Draw overlapping shapes of all sizes, which have the statistics of photographs.

    Ranges measured on these give errors as small as ranges measured on footage do, and a
    checkpoint can be exported without its data.
    """
    image = Image.new("RGB", (_SIDE, _SIDE))
    draw = ImageDraw.Draw(image)
    level, contrast, saturation = rng.uniform((40, 15, 0), (215, 90, 40))
    for radius in np.sort(2 / rng.uniform(0.012, 1, _LEAVES))[::-1]:
        middle, reach = rng.uniform(0, _SIDE, 2), radius * np.exp(rng.normal(0, 0.5, 2))
        colour = np.clip(rng.normal(level, contrast) + rng.normal(0, saturation, 3), 0, 255)
        shape = draw.ellipse if rng.random() < 0.6 else draw.rectangle
        shape([*(middle - reach), *(middle + reach)], tuple(colour.astype(int)))
    shown = _SIDE / np.exp(rng.uniform(0, 1.6))  # most targets are magnified
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.5)))
    image = image.resize(image.size, box=(0, 0, shown, shown))
    grain = rng.normal(0, rng.uniform(0, 3), (1, _SIDE, _SIDE, 1))
    return (np.asarray(image) + grain).clip(0, 255).astype(np.uint8)


def samples(graph: onnx.GraphProto) -> Iterator[Arrays]:
    """Only the backbone is calibrated, and it reads nothing but the patch."""
    rng = np.random.default_rng(0)
    views = {
        value.name: np.ones(
            [max(1, axis.dim_value) for axis in value.type.tensor_type.shape.dim], "f"
        )
        / 8
        for value in graph.input
    }
    return (views | {"patch": _dead_leaves(rng)} for _ in range(_PATCHES))


def measured(model: onnx.ModelProto, names: list[str]) -> dict[str, Floats]:
    """Give the named maps on the samples, each as samples x C x H x W."""
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = onnxruntime.InferenceSession(probe.SerializeToString())
    runs = (session.run(names, sample) for sample in samples(model.graph))
    return dict(zip(names, map(np.concatenate, zip(*runs, strict=True)), strict=True))


def even_out(model: onnx.ModelProto) -> None:
    """Scale channels to like ranges where convolutions write them, and back where those read them.

    The graph computes the same as before.
    """
    nodes, weights = model.graph.node, {tensor.name: tensor for tensor in model.graph.initializer}
    writers, readers = {node.output[0]: node for node in nodes}, defaultdict(list)
    tied = DisjointSet(name for node in nodes for name in (*node.input, *node.output))
    for node in nodes:
        for name in node.input:
            readers[name].append(node)
            if node.op_type in _SCALE_FREE:
                tied.merge(name, node.output[0])

    def is_free(name: str) -> bool:
        users = [writers.get(name), *readers[name]]
        return bool(readers[name]) and all(
            user and user.op_type in ("Conv", *_SCALE_FREE) for user in users
        )

    def scale(name: str, factors: Floats) -> None:
        values = numpy_helper.to_array(weights[name])
        factors = factors.reshape(factors.shape + (1,) * (values.ndim - factors.ndim))
        weights[name].CopyFrom(numpy_helper.from_array(values * factors, name))

    groups = [sorted(group) for group in tied.subsets() if all(map(is_free, group))]
    kept = [name for group in groups for name in group if readers[name][0].op_type != "Relu"]
    maps = measured(model, kept)
    for group in groups:
        reach = np.array([np.abs(maps[name]).max((0, 2, 3)) for name in group if name in maps])
        # A channel that is quiet on the samples may not be so on footage, so it keeps some room.
        factors = 1 + (reach / (reach.mean(1, keepdims=True) + 1e-30)).max(0)
        for name in group:
            if writers[name].op_type == "Conv":
                for parameter in writers[name].input[1:]:
                    scale(parameter, 1 / factors)
            for kernel in (node.input[1] for node in readers[name] if node.op_type == "Conv"):
                outputs, inputs = weights[kernel].dims[:2]
                by_group = factors.reshape(-1, inputs)
                scale(kernel, by_group.repeat(outputs // len(by_group), 0))
