"""The changes that the page may ask for."""

from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat

from lockon.core.errors import LockonError
from lockon.core.prompt import Click, Prompt
from lockon.exports.look import WITH_ARTWORK, Look
from lockon.measuring.axes import plane_map
from lockon.measuring.shapes import checked_zone
from lockon.measuring.surveying.lens import from_lines
from lockon.studio.downloads import Format
from lockon.studio.measurements import restated
from lockon.studio.workspace import Workspace
from lockon.tracks.calibration import Calibration, Line, Origin, Plane, Straight, Zone
from lockon.tracks.formats import Style
from lockon.tracks.units import to_metres

_Edit = Literal[
    "add", "mark", "mend", "absent", "gone", "unmark", "describe", "model", "delete", "undo", "redo"
]
_Tracking = Literal["forward", "backward", "update", "pause", "resume", "cancel"]
_Calibrating = Literal[
    "line",
    "plane",
    "origin",
    "unscale",
    "unorigin",
    "y_up",
    "fixed_camera",
    "measuring",
    "straight",
]
_Zoning = Literal["zone", "rename_zone", "move_zone", "unzone"]
_Finding = Literal["find", "cancel_finding", "drop", "join", "split", "swap"]
_Other = Literal["export", "cancel_export", "open"]
_Point = tuple[FiniteFloat, FiniteFloat]


class _Corner(BaseModel):
    point: _Point
    frame: int


class Draft(BaseModel):
    """The corners of a shape that is being drawn, and the frame on which they are wanted."""

    corners: list[_Corner]
    frame: int


class Change(BaseModel):
    revision: str
    action: _Edit | _Tracking | _Calibrating | _Zoning | _Finding | _Other
    key: int = 0
    """The target's. In an export, 0 is all of them; for a zone, it is its place in the list."""
    keys: list[int] = []
    """Of the targets that are chosen on the sheet."""
    spare: int = 0
    """The key of a target that a blur leaves in view."""
    strictness: FiniteFloat = 0.0
    frame: int = 0
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None = None
    corners: list[_Point] | None = None
    points: list[_Point] = []
    on: bool = True
    """Whether a click is on the target, or a switch is on."""
    name: str | None = None
    """Of a target, a model, a zone or a video."""
    colour: str | None = None
    lengths: list[str] = []
    """As they were typed."""
    settings: dict[str, Any] = {}
    """Fields of the calibration."""
    format: Format = "csv"
    style: Style | None = None
    aspect: str | None = None
    size: str | None = None

    def prompt(self) -> Prompt:
        return Prompt.of(self.box, self.points or None, corners=self.corners)


def apply(workspace: Workspace, change: Change) -> None:
    editor, downloads = workspace.current.editor, workspace.current.downloads
    if change.revision != editor.document.revision:
        raise LockonError(
            "the project was changed in another tab. This page now shows that; "
            "please repeat your change"
        )
    key, frame = change.key, change.frame
    match change.action:
        case "add":
            editor.add(frame, change.prompt())
        case "mark":
            editor.mark(key, frame, change.prompt())
        case "mend" if len(change.points) == 1:
            editor.mend(key, frame, Click(*change.points[0], change.on))
        case "absent":
            editor.mark(key, frame, None)
        case "gone":
            editor.agree_exits()
        case "unmark":
            editor.unmark(key, frame)
        case "describe":
            editor.describe(key, change.name, change.colour)
        case "model":
            if change.name is None or change.name not in workspace.models():
                raise LockonError(f"there is no model {change.name}")
            editor.set_model(key, change.name)
        case "delete":
            editor.delete(key)
        case "find":
            workspace.current.finds.by_example(key, frame, change.strictness)
        case "cancel_finding":
            workspace.current.finds.close()
        case "drop":
            editor.delete(*change.keys)
        case "join" if len(set(change.keys)) == len(change.keys) == 2:
            editor.join(*change.keys)
        case "split" if len(change.keys) == 1:
            editor.split(change.keys[0], frame)
        case "swap" if len(set(change.keys)) == len(change.keys) == 2:
            editor.swap(change.keys[0], change.keys[1], frame)
        case "undo":
            editor.undo()
        case "redo":
            editor.redo()
        case "forward" | "backward":
            editor.track(frame, 1 if change.action == "forward" else -1)
        case "update":
            editor.tracking.start()
        case "pause" | "resume":
            editor.tracking.pause(change.action == "pause")
        case "cancel":
            editor.tracking.stop()
        case "export":
            image = workspace.current.inserts.path if change.format in WITH_ARTWORK else None
            look = Look.of(change.format, change.style, change.aspect, change.size, image)  # type: ignore[arg-type]
            downloads.start(change.format, key or None, look, change.spare)
        case "cancel_export":
            downloads.cancel()
        case "open":
            workspace.open(change.name or "")
        case "straight":
            old = editor.project.calibration
            straights = *old.straights, Straight(tuple(change.points), frame)
            from_lines(editor.recording.size, [one.points for one in straights])  # may refuse them
            editor.calibrate(replace(old, straights=straights))
        case "zone" | "rename_zone" | "move_zone" | "unzone":
            old = editor.project.calibration
            editor.calibrate(replace(old, zones=_zones(list(old.zones), change)))
        case _:
            editor.calibrate(_calibrated(editor.project.calibration, change))


def _calibrated(old: Calibration, change: Change) -> Calibration:
    frame, points = change.frame, tuple(change.points)
    match change.action, points, [to_metres(text) for text in change.lengths]:
        case "line", [start, end], [length]:
            return replace(old, line=Line((*start, *end), length, frame), plane=None)
        case "plane", [_, _, _, _], [width, height]:
            corners = (0.0, 0.0), (width, 0.0), (width, height), (0.0, height)
            plane = Plane(points, corners, frame)
            plane_map(plane)  # refuses corners that do not go round
            return replace(old, plane=plane, line=None)
        case "origin", [point], _:
            return replace(old, origin=Origin(point, frame))
        case "origin", [point, towards], _:
            return replace(old, origin=Origin(point, frame, towards))
        case "unscale", _, _:
            return replace(old, line=None, plane=None)
        case "unorigin", _, _:
            return replace(old, origin=None)
        case "y_up", _, _:
            return replace(old, y_up=change.on, y_down=not change.on)
        case "measuring", _, _:
            return restated(old, change.settings)
        case "fixed_camera", _, _:
            return replace(old, fixed_camera=change.on)
    raise LockonError(f"{change.action} was given the wrong number of points or lengths")


def _zones(zones: list[Zone], change: Change) -> tuple[Zone, ...]:
    name, points, place = (change.name or "").strip(), tuple(change.points), change.key
    if change.action == "zone":
        zones.append(checked_zone(Zone(name, points, change.frame)))
    elif not 0 <= place < len(zones):
        raise LockonError("that zone is gone")
    elif change.action == "rename_zone":
        zones[place] = replace(zones[place], name=name)
    elif change.action == "move_zone":
        zones[place] = checked_zone(Zone(zones[place].name, points, change.frame))
    else:
        del zones[place]
    return tuple(zones)
