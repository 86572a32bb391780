from xml.etree import ElementTree

import numpy as np
import pytest
from footage import lockon
from hypothesis import assume, given
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from lockon import Row
from lockon import convert as convert_track
from lockon.core.mask import Mask
from lockon.exports.outlines import coco_segmentation, polygon
from lockon.tracks.file import write_track
from lockon.tracks.track import Track

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
DOWN, ACROSS = np.mgrid[:240, :320]
RADII = np.hypot(ACROSS - 100, DOWN - 80)
RING_AND_SPOT = ((RADII > 15) & (RADII < 40)) | (np.hypot(ACROSS - 170, DOWN - 90) < 12)
OUTLINE = Mask.of(RING_AND_SPOT)


@pytest.fixture
def convert(clip, tmp_path):
    rows = [
        Row(n, n / 25, "ring", OUTLINE.box, 1, "tracked", outline)
        for n, outline in enumerate([OUTLINE, OUTLINE, None])
    ]
    write_track(Track.of(rows), tmp_path / "t.csv")

    def convert(format, name, *options):
        output = tmp_path / name
        lockon(
            "convert", tmp_path / "t.csv", "--to", format, "--video", clip, "-o", output, *options
        )
        return output

    return convert


def decoded(segmentation, height, width):
    return coco_mask.decode(coco_mask.frPyObjects(segmentation, height, width)).squeeze() > 0


@given(arrays(bool, (5, 6)))
def test_run_lengths_and_polygons_hold_every_pixel(pixels):
    assume(pixels.any())
    outline = Mask.of(pixels)
    assert np.array_equal(coco_mask.decode(coco_segmentation(outline)), pixels)
    enlarged = decoded([(polygon(outline) * 9).ravel().tolist()], 45, 54)
    assert np.array_equal(enlarged[4::9, 4::9], pixels)


def test_coco_masks_load_in_pycocotools(convert):
    coco = COCO(convert("coco", "out.json"))
    assert np.array_equal(coco_mask.decode(coco.anns[2]["segmentation"]), RING_AND_SPOT)
    assert coco.anns[2]["area"] == RING_AND_SPOT.sum()
    assert coco.annToMask(coco.anns[3]).sum() == OUTLINE.box.area


def test_yolo_has_a_polygon_with_its_hole_and_parts(convert):
    labels = convert("yolo", "out") / "labels"
    points = np.loadtxt(labels / "frame_000001.txt")[1:].reshape(-1, 2) * (320, 240)
    assert (decoded([points.ravel().tolist()], 240, 320) != RING_AND_SPOT).sum() < 150
    assert len(np.loadtxt(labels / "frame_000002.txt")) == 9
    boxes = convert("yolo", "boxes", "--boxes-only") / "labels"
    assert len(np.loadtxt(boxes / "frame_000001.txt")) == 5


def test_cvat_has_a_track_of_polygons_beside_the_boxes(convert):
    boxes, polygons = ElementTree.parse(convert("cvat", "out.xml")).findall("track")
    assert boxes.get("group_id") == polygons.get("group_id") == "1"
    assert [(shape.tag, shape.get("outside")) for shape in polygons] == [
        ("polygon", outside) for outside in "001"
    ]
    points = list(map(float, polygons[1].get("points").replace(";", ",").split(",")))
    assert (decoded([points], 240, 320) != RING_AND_SPOT).sum() < 150


def test_masks_come_from_a_stored_track(convert):
    masks = [np.array(Image.open(path)) for path in sorted(convert("masks", "out").iterdir())]
    assert np.array_equal(masks, [RING_AND_SPOT, RING_AND_SPOT, RING_AND_SPOT * 0])


def test_masks_name_the_targets_that_they_leave_out(tmp_path):
    rows = [
        Row(0, 0, id, OUTLINE.box, 1, "given", outline)
        for id, outline in [("a", OUTLINE), ("b", None)]
    ]
    (note,) = convert_track(Track.of(rows), "masks", tmp_path / "out").notes
    assert "target b is left out of 1 frame" in note
