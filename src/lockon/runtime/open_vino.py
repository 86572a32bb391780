"""The engine on OpenVINO, with its telemetry off."""

import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lockon.core.errors import LockonError
from lockon.runtime.engine import Arrays, Graph


def _import_quietly() -> Any:
    """OpenVINO reports its own import, unless the package that does the sending is missing."""
    reporter = "openvino_telemetry"
    before = sys.modules.get(reporter)
    sys.modules[reporter] = None  # type: ignore[assignment]
    try:
        import openvino
    finally:
        del sys.modules[reporter]
        if before:
            sys.modules[reporter] = before
    return openvino


openvino = _import_quietly()


@cache
def has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


@dataclass(frozen=True)
class OpenVino:
    threads: int
    bfloat16: bool = False
    """Whether to compute in it, where the CPU can."""

    def load(self, path: Path, dimensions: Mapping[str, int]) -> Graph:
        core, local = openvino.Core(), threading.local()
        options = {
            "INFERENCE_NUM_THREADS": self.threads,
            "INFERENCE_PRECISION_HINT": "bf16" if self.bfloat16 and has_bfloat16() else "f32",
            "ENABLE_CPU_PINNING": False,
        }
        try:
            graph = core.read_model(path)
            graph.reshape({port: _shape(port, dimensions) for port in graph.inputs})
            compiled = core.compile_model(graph, "CPU", options)
        except Exception as error:  # the runtime's errors share no narrower base
            raise LockonError(f"OpenVINO cannot load {path}: {error}") from None
        names = [
            result.friendly_name.removesuffix("/sink_port_0") for result in graph.get_results()
        ]

        def run(inputs: Arrays) -> Arrays:
            if not hasattr(local, "request"):  # a request serves one thread at a time
                local.request = compiled.create_infer_request()
            return dict(zip(names, local.request.infer(inputs).to_tuple(), strict=True))

        return run


def _shape(port: Any, dimensions: Mapping[str, int]) -> Any:
    """OpenVINO drops the names of free axes. The first is the batch, and others are the size."""
    return openvino.PartialShape(
        [
            axis.get_length() if axis.is_static else dimensions.get("size" if n else "batch", -1)
            for n, axis in enumerate(port.partial_shape)
        ]
    )
