"""Rounding a convolution's weights so that its output changes as little as it can.

Neighbouring inputs are much alike, so one weight's error can be made up for by those that are still
to be rounded (Frantar et al. 2022, "GPTQ"). The bias takes what is left of the mean.
"""

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from onnx import numpy_helper

from lockon.core.geometry import Floats
from lockon.nn.ranges import measured

_LARGEST = 64
_DAMPING, _MOST_WINDOWS = 0.02, 8192


def _windows(maps: Floats, kernel: tuple[int, ...]) -> Floats:
    """Give what a kernel reads of N x C x H x W maps, as groups x weights x places."""
    windows = sliding_window_view(maps, kernel[2:], (2, 3))
    places = np.argwhere(np.ones(windows[:, 0].shape[:3]))
    sample, row, column = np.random.default_rng(0).permutation(places)[:_MOST_WINDOWS].T
    chosen = windows[sample, :, row, column]
    return chosen.reshape(len(chosen), -1, np.prod(kernel[1:])).transpose(1, 2, 0)


def _rounded(weight: Floats, inputs: Floats) -> Floats:
    """Round groups x outputs x weights. Each output's largest weight stays, and sets its step."""
    centred = inputs - inputs.mean(2, keepdims=True)
    gram = (centred @ centred.transpose(0, 2, 1)).astype(np.float64)
    count = weight.shape[2]
    gram += np.eye(count) * (_DAMPING * np.einsum("gii->g", gram) / count + 1e-9)[:, None, None]
    spread = np.linalg.cholesky(np.linalg.inv(gram))
    step, largest = np.abs(weight).max(2) / _LARGEST + 1e-30, np.abs(weight).argmax(2)
    result = weight.astype(np.float64)
    for n in range(count):
        nearest = np.rint(result[..., n] / step).clip(-_LARGEST, _LARGEST) * step
        error = result[..., n] - np.where(largest == n, weight[..., n], nearest)
        result -= error[..., None] * (spread[:, :, n] / spread[:, n, n, None])[:, None]
    return result.astype(np.float32)


def round_weights(model: onnx.ModelProto, names: list[str]) -> None:
    """Put the weights of the named convolutions on the levels that 7 bits have."""
    convs = [node for node in model.graph.node if node.op_type == "Conv" and node.name in names]
    maps = measured(model, list(dict.fromkeys(node.input[0] for node in convs)))
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for source, kernel, *biases in (node.input for node in convs):
        weight = numpy_helper.to_array(tensors[kernel])
        inputs = _windows(maps[source], weight.shape)
        rows = weight.reshape(len(inputs), -1, inputs.shape[1])
        rounded = _rounded(rows, inputs)
        tensors[kernel].CopyFrom(numpy_helper.from_array(rounded.reshape(weight.shape), kernel))
        for bias in biases:
            lost = ((rows - rounded) @ inputs.mean(2, keepdims=True)).ravel()
            mended = numpy_helper.to_array(tensors[bias]) + lost
            tensors[bias].CopyFrom(numpy_helper.from_array(mended, bias))
