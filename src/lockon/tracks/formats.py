"""The names of the forms that a track can be exported in. Listing them loads no library."""

from typing import Literal

Pinned = Literal["insert", "stabilised", "after-effects", "nuke", "fusion", "blender", "mlt"]
"""The exports for video editors."""
Format = Literal[
    "csv",
    "json",
    "jsonl",
    "mot",
    "cvat",
    "coco",
    "yolo",
    "plain",
    "masks",
    "render",
    "crop",
    "blur",
    "strobe",
    Pinned,
]
Style = Literal["blur", "pixels", "fill"]
"""How a blur hides."""
