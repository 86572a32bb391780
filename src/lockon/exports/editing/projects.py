"""Whole projects for Blender and MLT, which show the footage with the artwork pinned to it."""

import re
from contextlib import closing
from importlib.resources import files
from string import Template
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from lockon.aligning.homography import fit_homography
from lockon.core.errors import LockonError
from lockon.core.geometry import Box, Floats
from lockon.exports.editing.artwork import Artwork
from lockon.exports.editing.pins import Frames, Pin, only_pin, timeline_places, timeline_rate
from lockon.exports.material import Material
from lockon.media.containers import main_stream, open_container
from lockon.media.video import VideoFile

_NOT_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]")
_SQUARE = np.reshape(Box(0, 0, 1, 1).polygon, (4, 2))
_OUT_OF_SIGHT = 0.1 * _SQUARE
"""Where the corner filter puts the artwork while the target is lost: up and to the left."""


def _parts(material: Material) -> tuple[VideoFile, Artwork | None, Pin]:
    video = material.video
    if not isinstance(video, VideoFile):
        raise LockonError(f"this project needs a video file, and {video.name} is images")
    if material.look.image is None:
        return video, None, only_pin(material)
    with closing(Artwork(material.look.image)) as artwork:
        return video, artwork, only_pin(material).holding(artwork.size)


def blender(material: Material) -> str:
    """Shares of the frame from the bottom left, and frames from 1."""
    video, artwork, pin = _parts(material)
    places = timeline_places(video)
    shown = np.searchsorted(places, np.arange(round(places[-1]) + 1) + 1e-3) - 1
    pin, rate = pin.conformed(shown), timeline_rate(video)
    corners = (pin.corners / video.size * (1, -1) + (0, 1)).reshape(-1, 8).round(7).tolist()
    keys = (f"    {frame + 1}: {row},\n" for frame, row in zip(pin.frames, corners, strict=True))
    script = files(__package__).joinpath("blender.py.txt").read_text("utf-8")
    return Template(script).substitute(
        name=ascii(pin.name),
        video=ascii(str(video.path.resolve())),
        artwork=ascii(artwork and str(artwork.path.resolve())),
        upright=_upright(video),
        size=video.size,
        rate=float(rate),
        length=len(shown),
        corners="".join(keys),
    )


def _upright(video: VideoFile) -> list[tuple[int, int]] | None:
    """Give where the stored picture's corners are shown, unless it is stored upright."""
    stored = np.array([[0, 1], [3, 2]])
    shown = video.orientation.upright(stored)[::-1]
    places = [(int(x), int(y)) for corner in range(4) for y, x in np.argwhere(shown == corner)]
    return None if (shown[::-1] == stored).all() else places


def _shown_by_mlt(video: VideoFile) -> Frames:
    """MLT rounds times to frames of the average rate, and takes the first that is not too early."""
    with open_container(video.path) as container:
        rate = timeline_rate(video)
        ratio = float((main_stream(container, video.name).average_rate or rate) / rate)
    places = timeline_places(video)
    wanted = np.floor(np.arange(round(places[-1]) + 1) * ratio + 0.5)
    return np.searchsorted(np.floor(places * ratio + 0.5), wanted).clip(0, len(places) - 1)


def _stretches(corners: Floats) -> Floats:
    """Give the corner filter's two stretches. It is bilinear, and they add the foreshortening."""
    depths = np.c_[_SQUARE - 0.5, np.ones(4)] @ fit_homography(_SQUARE - 0.5, corners)[2]
    ratios = np.array(
        [depths[[0, 3]].sum() / depths[[1, 2]].sum(), depths[:2].sum() / depths[2:].sum()]
    )
    return 0.5 + np.where(ratios > 1, ratios - 1, 1 - 1 / ratios) / 8


def _service(parent: Element, tag: str, properties: dict[str, object], **names: str) -> Element:
    element = SubElement(parent, tag, names)
    for name, value in properties.items():
        if _NOT_XML.search(str(value)):
            raise LockonError(
                f"an MLT project cannot hold the name {str(value)!r}: rename the file"
            )
        SubElement(element, "property", name=name).text = str(value)
    return element


def mlt(material: Material) -> str:
    """The corner filter's 0 to 1 spans three frames, from the top left. Frames count from 0."""
    video, artwork, pin = _parts(material)
    shown = _shown_by_mlt(video)
    pin, rate, (width, height) = pin.conformed(shown), timeline_rate(video), video.size
    first, length = int(pin.frames[0]), int(pin.frames[-1] - pin.frames[0] + 1)
    keys = np.tile(np.r_[_OUT_OF_SIGHT.ravel(), 0.5, 0.5], (length, 1))
    keys[pin.frames - first, :8] = ((pin.corners - 0.5) / video.size + 1).reshape(-1, 8) / 3
    keys[pin.frames - first, 8:] = list(map(_stretches, pin.corners))
    curves = [";".join(f"{n}={value:.7f}" for n, value in enumerate(column)) for column in keys.T]

    root = Element("mlt", LC_NUMERIC="C", title=pin.name)
    profile = {"width": width, "height": height, "progressive": 1, "colorspace": 709}
    profile |= {"frame_rate_num": rate.numerator, "frame_rate_den": rate.denominator}
    profile |= {"sample_aspect_num": 1, "sample_aspect_den": 1}
    profile |= {"display_aspect_num": width, "display_aspect_den": height}
    SubElement(root, "profile", {name: str(value) for name, value in profile.items()})
    _service(root, "producer", {"resource": video.path.resolve()}, id="footage")
    source: dict[str, object] = {"mlt_service": "color", "resource": "#ffff00ff"}
    if artwork:
        # Pixels of this shape make it fill the frame, which is what the filter pins.
        aspect = width / height * artwork.size[1] / artwork.size[0]
        source = {"resource": artwork.path.resolve(), "force_aspect_ratio": aspect}
    span = {"in": "0", "out": str(length - 1)}
    producer = _service(root, "producer", source | {"length": length}, id="artwork", **span)
    settings = dict(zip("01234567", curves, strict=False))
    settings |= {"8": "1", "9": curves[8], "10": curves[9]}
    settings |= {"12": "1", "13": "0", "14": "0.5"}  # clear outside, and the artwork's own alpha
    names = {"kdenlive_id": "frei0r.c0rners", "shotcut:filter": "corners"}
    _service(producer, "filter", {"mlt_service": "frei0r.c0rners", **names, **settings}, **span)

    below, above = (SubElement(root, "playlist", id=name) for name in ("below", "above"))
    SubElement(below, "entry", {"in": "0", "out": str(len(shown) - 1)}, producer="footage")
    if first:
        SubElement(above, "blank", length=str(first))
    SubElement(above, "entry", span, producer="artwork")
    tractor = SubElement(root, "tractor", {"in": "0", "out": str(len(shown) - 1)}, id="project")
    SubElement(tractor, "track", producer="below")
    SubElement(tractor, "track", producer="above", hide="audio")
    blend = {"mlt_service": "frei0r.cairoblend", "a_track": 0, "b_track": 1, "always_active": 1}
    _service(tractor, "transition", blend)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode", xml_declaration=True) + "\n"
