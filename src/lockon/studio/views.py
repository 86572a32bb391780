"""The project as the page receives it. The page draws these, and works nothing out for itself."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image, ImageColor

from lockon.core.geometry import Floats
from lockon.core.mask import Mask
from lockon.projects.file import TrackEncoder
from lockon.projects.project import Target, outlines_apart
from lockon.studio.editor import Editor
from lockon.studio.edits import untracked
from lockon.studio.measurements import Measurements
from lockon.studio.workspace import OpenVideo
from lockon.tracks.calibration import Calibration
from lockon.tracks.packed import PackedTrack, pack
from lockon.tracks.track import Track, stretches
from lockon.tracks.units import length_text

_FILL_ALPHA = 80


def project_state(editor: Editor, encode: TrackEncoder, revision: str, seen: int) -> dict[str, Any]:
    """Give the whole project or, to a page that has this revision, the rows it has not seen."""
    document, tracking = editor.document, editor.tracking
    with document.lock:
        project, news = document.project, document.news[seen:]
        state = {
            "revision": document.revision,
            "seen": len(document.news),
            "job": tracking.job and tracking.job.state() | {"running": tracking.active},
            "undo": bool(editor.undo_steps),
            "redo": bool(editor.redo_steps),
        }
    targets = project.targets
    state |= {
        "calibration": project.calibration,
        "out_of_date": project.out_of_date,
        "left": sum(bool(target.left.any()) for target in targets.values()),
        "outlined": [key for key, target in targets.items() if target.outlined],
        "spans": {key: _spans(target) for key, target in targets.items()},
    }
    if revision != state["revision"]:
        return state | {"targets": [_target(target, editor, encode) for target in targets.values()]}
    changed: dict[int, tuple[int, int]] = {}
    for key, first, last in news:
        low, high = changed.get(key, (first, last))
        changed[key] = min(low, first), max(high, last)
    rows = {key: page_rows(targets[key].track.span(*frames)) for key, frames in changed.items()}
    return state | {"news": rows}


def _target(target: Target, editor: Editor, encode: TrackEncoder) -> dict[str, Any]:
    return {
        "key": target.key,
        "name": target.name,
        "colour": target.colour,
        "model": target.model or editor.default_model,
        "marks": {frame: mark.clicks if mark else () for frame, mark in target.marks.items()},
        "prompts": [frame for frame, mark in target.marks.items() if mark],
        "is_plane": any(mark and mark.corners for mark in target.marks.values()),
        "rows": encode(target),
    }


def _spans(target: Target) -> dict[str, Any]:
    return {
        "absent": stretches(target.gone),
        "stale": stretches(target.out_of_date),
        "changed": stretches(np.isin(np.arange(len(target.pending)), list(target.changed))),
        "doubts": target.doubts,
        "tracked": target.was_tracked,
        "untracked": untracked(target),
    }


def page_rows(track: Track) -> PackedTrack:
    """Outlines are left out: the page asks for those of one frame at a time."""
    return pack(track.without_outlines())


def overlay(video: OpenVideo, frame: int, insert: int, dragged: Floats | None) -> dict[str, Any]:
    """Give a frame's outlines, the rows that tracking has yet to settle, the guides, and the
    artwork on the target whose key is ``insert``."""
    editor, measurements = video.editor, video.measurements
    targets = {target.id: target for target in editor.project.targets.values()}
    provisional = {
        row.id: row
        for row in editor.tracking.provisional(frame)
        if row.id in targets and targets[row.id].pending[frame]
    }
    stored = (target for target in targets.values() if not target.absent[frame])
    rows = {row.id: row for target in stored for row in target.track.at(frame)} | provisional
    layer = video.inserts.layer(insert, rows, dragged)
    return {
        "insert": layer and _picture(layer.image, (*layer.place, *layer.image.size)),
        "outlines": {
            id: outline_picture(outline, targets[id].colour)
            for id, outline in zip(rows, outlines_apart(list(rows.values())), strict=True)
            if outline
        },
        "provisional": {id: page_rows(Track.of([row])) for id, row in provisional.items()},
        "guides": _guides(editor.project.calibration, measurements, frame),
    }


def _guides(calibration: Calibration, measurements: Measurements, frame: int) -> list[Any]:
    """Give the calibration's shapes where they lie in a frame."""
    line, plane, origin = calibration.line, calibration.plane, calibration.origin
    shapes: list[tuple[dict[str, Any], Any, int | None]] = [
        ({"kind": "zone", "label": zone.name, "key": key}, zone.corners, zone.frame)
        for key, zone in enumerate(calibration.zones)
    ]
    shapes += [({"kind": "straight"}, one.points, one.frame) for one in calibration.straights]
    shapes += [
        ({"kind": "angle", "label": f"{degrees:.1f}°"}, corners, frame)
        for corners, degrees in measurements.angles(frame)
    ]
    if line:
        shapes.append(({"kind": "line", "label": length_text(line.metres)}, line.ends, line.frame))
    if plane:
        shapes.append(({"kind": "plane", "label": "plane"}, plane.pixels, plane.frame))
    if origin:
        points = *origin.point, *(origin.towards or ())
        shapes.append(({"kind": "origin", "on_plane": bool(plane)}, points, origin.frame))
    return [
        guide | {"points": carried.tolist()}
        for guide, points, source in shapes
        if (carried := measurements.carried(points, source, frame)) is not None
    ]


def outline_picture(outline: Mask, colour: str) -> dict[str, Any]:
    """Give an outline's bounds, and a PNG of them with a faint fill and a solid edge."""
    from scipy.ndimage import binary_erosion

    inside = outline.cropped()
    edge = inside & ~binary_erosion(inside, iterations=1 + max(outline.size) // 1000)
    image = Image.fromarray(inside.astype(np.uint8) + edge)
    image.putpalette(ImageColor.getrgb(colour) * 3)
    return _picture(image, outline.bounds, transparency=bytes([0, _FILL_ALPHA, 255]))


def _picture(image: Image.Image, bounds: tuple[int, ...], **options: Any) -> dict[str, Any]:
    content = io.BytesIO()
    image.save(content, "PNG", compress_level=1, **options)
    return {"bounds": bounds, "png": base64.b64encode(content.getvalue()).decode()}
