"""The names of the forms that a track can be exported in. Listing them loads no library."""

from typing import Literal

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
]
Style = Literal["blur", "pixels", "fill"]
"""How a blur hides."""
