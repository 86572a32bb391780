"""lockon follows anything you draw a box round, in real time on a CPU, and says when it has
lost it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lockon import opencv
    from lockon.core.errors import DamagedVideoError, LockonError
    from lockon.core.geometry import Box
    from lockon.exports.converting import convert
    from lockon.measuring.api import measure
    from lockon.measuring.measurement import Measurement
    from lockon.planning.plan import Given, track
    from lockon.tracking.attention import channel_attention
    from lockon.tracking.step import Result
    from lockon.tracking.tracker import MultiTracker, Tracker
    from lockon.tracks.file import read_track, write_track
    from lockon.tracks.table import Row
    from lockon.tracks.track import Track

_HOMES = {
    "Box": "core.geometry",
    "DamagedVideoError": "core.errors",
    "Given": "planning.plan",
    "LockonError": "core.errors",
    "Measurement": "measuring.measurement",
    "MultiTracker": "tracking.tracker",
    "Result": "tracking.step",
    "Row": "tracks.table",
    "Track": "tracks.track",
    "Tracker": "tracking.tracker",
    "channel_attention": "tracking.attention",
    "convert": "exports.converting",
    "measure": "measuring.api",
    "read_track": "tracks.file",
    "track": "planning.plan",
    "write_track": "tracks.file",
}
"""Each name is imported on first use. Some load PyAV, whose copies of the X libraries hang OpenCV's
windows on Linux, and the command must set up Ctrl-C before any slow import."""

__all__ = [
    "Box",
    "DamagedVideoError",
    "Given",
    "LockonError",
    "Measurement",
    "MultiTracker",
    "Result",
    "Row",
    "Track",
    "Tracker",
    "channel_attention",
    "convert",
    "measure",
    "opencv",
    "read_track",
    "track",
    "write_track",
]


def __getattr__(name: str) -> Any:
    if name == "opencv":
        return import_module("lockon.opencv")
    if name not in _HOMES:
        raise AttributeError(f"module 'lockon' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"lockon.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
