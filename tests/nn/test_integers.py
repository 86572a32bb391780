import numpy as np
import onnx
import pytest
from footage import real_clip
from onnx import numpy_helper

from lockon.media.opening import open_recording
from lockon.nn.integers import in_integers
from lockon.nn.ranges import even_out, measured, samples
from lockon.nn.rounding import round_weights
from lockon.runtime.model import SEARCH, locate
from lockon.runtime.onnx_runtime import onnxruntime


def search_graph():
    return onnx.load(locate("swift") / SEARCH)


def features(model):
    frame = open_recording(real_clip("bikes.mp4")).frame(100).rgb()
    session, views = onnxruntime.InferenceSession(model.SerializeToString()), samples(model.graph)
    patches = (frame[None, 100:228, x : x + 128] for x in (100, 300, 500))
    return np.array([session.run(["features"], next(views) | {"patch": p}) for p in patches])


def error(model):
    wanted = features(search_graph())
    return np.linalg.norm(features(model) - wanted) / np.linalg.norm(wanted)


def test_evening_out_changes_the_ranges_and_not_the_answer():
    def unevenness(model):
        last = [node.input[0] for node in model.graph.node if node.op_type == "Conv"][20]
        reach = np.abs(measured(model, [last])[last]).max((0, 2, 3))
        return reach.max() / np.median(reach)

    even_out(model := search_graph())
    assert error(model) < 1e-4
    assert unevenness(model) < 0.7 * unevenness(search_graph())


def test_careful_rounding_gives_seven_bits_and_beats_the_nearest_level():
    careful, nearest = search_graph(), search_graph()
    convs = [node for node in careful.graph.node if node.op_type == "Conv"][:5]
    round_weights(careful, [node.name for node in convs])
    for tensor, other in zip(careful.graph.initializer, nearest.graph.initializer, strict=True):
        if tensor.name in {node.input[1] for node in convs}:
            rounded, exact = map(numpy_helper.to_array, (tensor, other))
            step = np.abs(exact).max((1, 2, 3), keepdims=True) / 64
            assert np.abs(rounded / step).max((1, 2, 3)) == pytest.approx(64)
            assert np.abs(rounded / step - np.rint(rounded / step)).max() < 1e-3
            other.CopyFrom(numpy_helper.from_array(np.rint(exact / step) * step, other.name))
    assert error(careful) < 0.6 * error(nearest)


def test_the_graph_in_integers_gives_nearly_the_same_features():
    assert 0 < error(in_integers(search_graph())) < 0.15
