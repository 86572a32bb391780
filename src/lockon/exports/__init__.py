"""Every form that a track can be written in."""

import json
from pathlib import Path
from pkgutil import resolve_name

from lockon.core.errors import LockonError
from lockon.core.files import is_stream, new_folder, replacing
from lockon.exports import annotations, folders
from lockon.exports.material import Material
from lockon.exports.notes import Exported, notes_on
from lockon.tracks.file import track_text
from lockon.tracks.formats import Format

__all__ = [
    "SUFFIXES",
    "Exported",
    "Format",
    "Material",
    "export",
    "export_text",
    "is_folder",
    "notes_on",
]

SUFFIXES: dict[Format, str] = {
    "csv": ".csv",
    "json": ".json",
    "jsonl": ".jsonl",
    "mot": ".txt",
    "cvat": ".xml",
    "coco": "",
    "yolo": "",
    "plain": "",
    "masks": "",
    "render": ".mp4",
    "crop": ".mp4",
    "blur": ".mp4",
    "strobe": ".png",
    "insert": ".mp4",
    "stabilised": ".mp4",
    "after-effects": ".txt",
    "nuke": ".nk",
    "fusion": ".setting",
    "blender": ".py",
    "mlt": ".mlt",
}
"""The usual ending of each format's name. Those without one are folders."""
_FOLDERS = {
    "coco": folders.coco,
    "mot": folders.mot,
    "yolo": folders.yolo,
    "plain": folders.plain,
    "masks": folders.masks,
}
_VIDEOS = {
    "render": "videos:render",
    "crop": "videos:crop",
    "blur": "videos:blur",
    "strobe": "measured:strobe",
    "insert": "editing.videos:insert",
    "stabilised": "editing.videos:stabilised",
}
_KEYFRAMES = {
    "after-effects": "editing.keyframes:after_effects",
    "nuke": "editing.keyframes:nuke",
    "fusion": "editing.keyframes:fusion",
    "blender": "editing.projects:blender",
    "mlt": "editing.projects:mlt",
}
"""These writers and those of videos are loaded when they are used, as tables need no PyAV."""
_FILE_SUFFIXES = {*SUFFIXES.values(), ".zip", ".tar", ".gz", ".xlsx", ".mov", ".mkv", ".png"} - {""}
"""Endings that promise a file. Others, as in take.2, may be part of a folder's name."""


def is_folder(format: Format, path: Path) -> bool:
    if format == "mot":
        return path.is_dir() or not (path.suffix or path.exists())
    return format in _FOLDERS and not (format == "coco" and path.suffix.lower() == ".json")


def export_text(material: Material, format: Format) -> str:
    """Give an export that is one text file. That of coco is its annotations."""
    if format in _KEYFRAMES:
        return resolve_name(f"{__name__}.{_KEYFRAMES[format]}")(material)
    match format:
        case "csv" | "json" | "jsonl":
            return track_text(material.glimpsed(), format, material.extras)
        case "mot":
            return annotations.mot(material.track)
        case "cvat":
            return annotations.cvat(material.track, material.video.size, len(material.video))
        case "coco":
            return json.dumps(annotations.coco(material.track, material.video.size))
    kind = "a folder" if format in _FOLDERS else "a picture" if format == "strobe" else "a video"
    raise LockonError(f"{format} is {kind}, which cannot go to standard output: name it with -o")


def export(material: Material, format: Format, path: Path) -> Exported:
    """Write a file or a new folder, which appears whole or not at all."""
    suffix = path.suffix.lower()
    if format in _VIDEOS:
        resolve_name(f"{__name__}.{_VIDEOS[format]}")(material, path)
    elif is_folder(format, path):
        if suffix in _FILE_SUFFIXES and not path.is_dir():
            raise LockonError(f"{format} is a folder, not a {suffix} file: {path}")
        with new_folder(path) as folder:
            _FOLDERS[format](material, folder)
    else:
        usual = SUFFIXES[format] or ".json"
        fitting = suffix in ("", ".txt", usual) or (format, suffix) == ("mot", ".csv")
        if format == "json" and suffix == ".jsonl":
            format = "jsonl"
        elif not fitting and not is_stream(path):
            raise LockonError(f"a {format} file ends in {usual}, not {suffix}: {path}")
        text = export_text(material, format)
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")
    return notes_on(material, format)
