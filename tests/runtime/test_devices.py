import subprocess
import sys

import numpy as np
import pytest
from footage import walk

from lockon import LockonError, Tracker
from lockon.runtime.devices import INTEGER_SEARCH, SEARCH, choose
from lockon.runtime.model import locate
from lockon.runtime.onnx_runtime import OnnxRuntime, onnxruntime
from lockon.runtime.published import fetched


def first_result(model, device):
    (first, second), (box, _) = walk(2)
    tracker = Tracker(model, 1, device)
    tracker.init(first, box)
    return tracker.update(second), tracker.evidence.response


def test_integers_are_near_to_float32():
    (exact, exact_map), (result, response) = (
        first_result("swift", d) for d in ("cpu:float32", "cpu")
    )
    assert result.box.iou(exact.box) > 0.95
    assert 0 < np.abs(response - exact_map).max() < 0.1 * np.abs(exact_map).max()


@pytest.mark.parametrize("name", ["swift", "siamfc"])
def test_openvino_gives_the_boxes_of_float32(name):
    pytest.importorskip("lockon.runtime.open_vino")
    (exact, _), (result, _) = (first_result(name, d) for d in ("cpu:float32", "cpu:openvino"))
    assert result.box == pytest.approx(exact.box, abs=0.01)


def test_a_gpu_gets_steady_without_integer_operators():
    steady = fetched(locate("steady"))
    for path in steady.glob("*[0-9].onnx"):
        graph = choose("cuda", path, 0, 1)[1].read_bytes()
        assert b"MatMulInteger" not in graph and b"DynamicQuantizeLinear" not in graph
    path, random = steady / "memory-encoder-224.onnx", np.random.default_rng(0)
    inputs = {
        port.name: random.random(port.shape, np.float32)
        for port in onnxruntime.InferenceSession(path).get_inputs()
    }
    integers, floats = (
        OnnxRuntime(1).load(choose(device, path, 0, 1)[1], {})(inputs)["view"]
        for device in ("cpu", "cuda")
    )
    assert 0 < np.abs(floats - integers).mean() < 0.05 * np.abs(integers).mean()


def test_integers_are_for_the_sizes_that_their_graph_takes():
    search = locate("swift") / SEARCH
    assert choose("cpu", search, 128, 2) == (OnnxRuntime(1), search.with_name(INTEGER_SEARCH))
    assert choose("cpu:onnxruntime", search, 127, 2) == (OnnxRuntime(2), search)


def test_an_unknown_device_is_refused():
    with pytest.raises(LockonError, match="cpu:openvino"):
        Tracker(device="npu")


def test_openvino_is_loaded_without_its_telemetry():
    pytest.importorskip("lockon.runtime.open_vino")
    code = (
        "import sys, lockon.runtime.open_vino; sys.exit('openvino_tele' in str(list(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
