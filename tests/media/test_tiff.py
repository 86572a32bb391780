import tracemalloc

import numpy as np
import pytest
import tifffile
from footage import follows, number_of, numbered, walk
from PIL import Image, ImageOps

import lockon
from lockon.media.opening import open_recording

COLOUR = np.array(numbered(7))
GREY = COLOUR[..., 0]
DEEP = 900 + 3 * GREY.astype(np.uint16)


def numbers(recording, start=0):
    return [number_of(frame.rgb()) for frame in recording.frames(start)]


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (GREY, {"compression": "zlib"}),
        (GREY, {"compression": "packbits"}),
        (DEEP, {"compression": "lzw", "predictor": True, "byteorder": ">"}),
        (DEEP, {"compression": "zstd", "bigtiff": True, "tile": (32, 32)}),
        (DEEP, {"imagej": True}),
        (DEEP, {"imagej": True, "truncate": True, "byteorder": ">"}),
        (DEEP, {"ome": True}),
        (DEEP.astype(np.float32) / 1e6, {}),
        (DEEP.astype(np.int32) - 1000, {}),
        (GREY > 0, {"photometric": "minisblack"}),
        (~DEEP, {"photometric": "miniswhite"}),
        (~GREY, {"colormap": np.tile(np.arange(255, -1, -1, dtype=np.uint16) * 257, (3, 1))}),
        (COLOUR, {"compression": "jpeg"}),
        (COLOUR, {"imagej": True}),
        (np.moveaxis(COLOUR, 3, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        (np.concatenate([~COLOUR, 0 * COLOUR[..., :1]], 3), {"photometric": "separated"}),
    ],
)
def test_every_page_is_a_frame(tmp_path, pixels, options):
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    stack = open_recording(tmp_path / "a.tif")
    assert (len(stack), stack.size) == (7, (128, 64))
    assert numbers(stack) == list(range(7))
    assert numbers(stack, 5) == [5, 6]


def test_a_stack_is_tracked(tmp_path, model):
    frames, boxes = walk()
    first, *rest = map(Image.fromarray, frames)
    first.save(tmp_path / "a.TIFF", save_all=True, append_images=rest, compression="tiff_lzw")
    assert follows(list(lockon.track(tmp_path / "a.TIFF", boxes[0], model=model)), boxes)


@pytest.mark.parametrize(
    ("kind", "interval"),
    [
        ("imagej", {"finterval": 0.25}),
        ("imagej", {"finterval": 250_000, "tunit": "\\u00B5s"}),
        ("imagej", {"finterval": 0.25 / 3600, "tunit": "hours"}),
        ("ome", {"Plane": {"DeltaT": [3 + plane / 24 for plane in range(42)]}}),
        ("ome", {"TimeIncrement": 250.0, "TimeIncrementUnit": "ms"}),
    ],
)
def test_a_hyperstack_has_a_frame_for_each_moment_at_its_recorded_time(tmp_path, kind, interval):
    planes = np.zeros((7, 3, 2, 64, 128), np.uint8)
    planes[:, 1, 0], planes[:, 2, 1] = GREY, 200
    tifffile.imwrite(
        tmp_path / "a.tif", planes, metadata={"axes": "TZCYX", **interval}, **{kind: True}
    )
    stack = open_recording(tmp_path / "a.tif")
    assert numbers(stack) == list(range(7))
    assert stack.frame(0).rgb()[0, 0].tolist() == [0, 200, 0]
    assert (stack.times[4], stack.playback_fps) == pytest.approx((1, 30))
    assert open_recording(tmp_path / "a.tif", fps=8).times[4] == 0.5


def test_uneven_times_are_kept_in_one_file_or_many(tmp_path):
    def save(path, pages, times):
        planes = {"DeltaT": times, "DeltaTUnit": ["min"] * len(times)}
        tifffile.imwrite(path, pages, ome=True, metadata={"axes": "TYX", "Plane": planes})

    (tmp_path / "set").mkdir()
    save(tmp_path / "a.tif", GREY[:5], [1, 2, 3, 7, 8])
    save(tmp_path / "set" / "1.tif", GREY[:2], [1, 2])
    save(tmp_path / "set" / "2.tif", np.concatenate([GREY[2:5], GREY[:2]]), [3, 7, 8, 9, 10])
    for name in "a.tif", "set":
        stack = open_recording(tmp_path / name)
        assert stack.times[:5] == [0, 60, 120, 360, 420] and stack.frame(3).time == 360
        assert not stack.rate_guessed


def test_an_unknown_unit_of_time_is_an_error_unless_the_rate_is_given(tmp_path):
    metadata = {"axes": "TYX", "finterval": 2, "tunit": "beats"}
    tifffile.imwrite(tmp_path / "a.tif", GREY, imagej=True, metadata=metadata)
    with pytest.raises(lockon.LockonError, match=r"a\.tif .*'beats'.*--fps"):
        open_recording(tmp_path / "a.tif")
    assert open_recording(tmp_path / "a.tif", fps=2).times[1] == 0.5


@pytest.mark.parametrize(
    ("options", "metres"),
    [
        ({"imagej": True, "resolution": (4, 4), "metadata": {"unit": "\\u00B5m"}}, 2.5e-7),
        ({"ome": True, "metadata": {"PhysicalSizeX": 2, "PhysicalSizeY": 2}}, 2e-6),
        ({"imagej": True, "resolution": (4, 5), "metadata": {"unit": "micron"}}, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
    ],
)
def test_a_microscopes_pixel_size_is_read(tmp_path, options, metres):
    tifffile.imwrite(tmp_path / "a.tif", GREY, **options)
    assert open_recording(tmp_path / "a.tif").pixel_metres == pytest.approx(metres)


def test_stacks_in_a_folder_follow_one_another_without_their_thumbnails(tmp_path):
    tifffile.imwrite(tmp_path / "1.tif", GREY[:2])
    Image.fromarray(GREY[2]).save(tmp_path / "2.png")
    with tifffile.TiffWriter(tmp_path / "10.tif") as file:
        for page in GREY[3:]:
            file.write(page)
            file.write(page[::8, ::8], subfiletype=1)
    folder = open_recording(tmp_path)
    for start in range(8):
        assert numbers(folder, start) == list(range(start, 7))


@pytest.mark.parametrize("tag", range(1, 9))
def test_orientation_is_applied_as_in_other_images(tmp_path, tag):
    pixels = np.arange(48, dtype=np.uint8).reshape(6, 8)
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(274, "H", 1, tag)])
    image = Image.fromarray(pixels)
    image.getexif()[274] = tag
    upright = open_recording(tmp_path / "a.tif").frame(0).rgb()[..., 0]
    np.testing.assert_array_equal(upright, ImageOps.exif_transpose(image))


@pytest.mark.parametrize(
    "options", [{}, {"compression": "zlib"}, {"imagej": True}, {"imagej": True, "truncate": True}]
)
def test_a_stack_that_is_cut_short_is_reported(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, GREY, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    seen = []
    with pytest.raises(lockon.DamagedVideoError) as error:
        seen.extend(number_of(frame.rgb()) for frame in open_recording(path).frames())
    assert seen == list(range(len(seen)))
    assert f"frame {len(seen)} " in str(error.value)


def test_a_stack_is_read_a_page_at_a_time(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((100, 400, 500), np.uint8), compression="zlib")
    tracemalloc.start()
    count = sum(1 for _ in open_recording(tmp_path / "a.tif").frames())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 100
    assert peak < 15 * 400 * 500
