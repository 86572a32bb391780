from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from footage import lockon, walk, write
from PIL import Image

from lockon import Box, LockonError, Row, convert
from lockon.core.mask import Mask
from lockon.jobs.matching import at_rate, fitted, footage_of
from lockon.media.opening import open_recording
from lockon.tracks.file import read_track, write_track
from lockon.tracks.track import Track

FRAMES, BOXES = walk(4)
DOUBLED = [frame.repeat(2, 0).repeat(2, 1) for frame in FRAMES]
OUTLINE = Mask.of(np.tri(9, dtype=bool), (3, 5), (320, 240))
ROWS = [Row(n, n / 25, "1", BOXES[n], 1, "tracked", OUTLINE, (Box(1, 2, 3, 4),)) for n in range(4)]


def test_a_larger_copy_is_refused_unless_the_boxes_are_to_be_scaled(tmp_path):
    clip, big = write(tmp_path / "a.mp4", FRAMES), write(tmp_path / "big.mp4", DOUBLED)
    lockon("track", clip, "--box", BOXES[0], "-o", tmp_path / "t.csv")
    convert = (
        "convert",
        tmp_path / "t.csv",
        "--to",
        "blur",
        "--video",
        big,
        "-o",
        tmp_path / "b.mp4",
    )
    with pytest.raises(LockonError, match=r"other footage .*320x240, not 640x480"):
        lockon(*convert)
    lockon(*convert, "--copy")
    left, top, right, bottom = map(int, BOXES[2].scaled(2, 2).corners)
    before, after = (
        open_recording(path).frame(2).rgb()[top:bottom, left:right].astype(int)
        for path in (big, tmp_path / "b.mp4")
    )
    assert np.abs(np.diff(after, axis=1)).mean() < np.abs(np.diff(before, axis=1)).mean() / 3


def test_outlines_and_candidates_are_scaled_too(clip, tmp_path):
    track = Track.of(ROWS, footage_of(open_recording(clip)))
    row = fitted(track, open_recording(write(tmp_path / "big.mp4", DOUBLED)), copy=True)[1]
    assert row.candidates == ((2, 4, 6, 8),)
    assert np.array_equal(row.mask, OUTLINE.array().repeat(2, 0).repeat(2, 1))


@pytest.mark.parametrize(
    ("frames", "stamps", "copy", "cause"),
    [
        (FRAMES[::-1], None, False, "other footage"),
        ([frame[:180] for frame in FRAMES], None, True, "not the shape"),
        (FRAMES[:3], None, True, "has 3 frames"),
        (FRAMES, [0, 20, 40, 60], True, "frame 3 is at 0.12 s"),
    ],
)
def test_other_footage_is_refused(clip, tmp_path, frames, stamps, copy, cause):
    track = Track.of(ROWS, footage_of(open_recording(clip)))
    with pytest.raises(LockonError, match=cause):
        fitted(track, open_recording(write(tmp_path / "b.mp4", frames, stamps=stamps)), copy)


def test_a_track_that_does_not_know_its_footage_is_checked_by_its_times_and_boxes(clip):
    recording = open_recording(clip)
    assert fitted(Track.of(ROWS), recording).footage == footage_of(recording)
    with pytest.raises(LockonError, match="add --copy"):
        fitted(Track.of(replace(row, time=row.time * 2) for row in ROWS), recording)
    with pytest.raises(LockonError, match="outside"):
        fitted(Track.of([replace(ROWS[0], box=Box(900, 0, 9, 9))]), recording)


def test_a_track_with_playback_times_gets_the_real_ones_of_its_slow_motion(tmp_path):
    slow = write(tmp_path / "slow.mkv", FRAMES)
    assert list(fitted(Track.of(ROWS), open_recording(slow, 200)).times) == [0, 0.005, 0.01, 0.015]


def test_convert_takes_the_rate_at_which_the_frames_were_captured(tmp_path):
    write_track(Track.of(ROWS), tmp_path / "t.csv")
    convert = "convert", tmp_path / "t.csv", "--to", "csv", "-o", tmp_path / "fast.csv", "--fps"
    with pytest.raises(LockonError, match="must be above 0"):
        lockon(*convert, -5)
    lockon(*convert, 500)
    assert list(read_track(tmp_path / "fast.csv").times) == [0, 0.002, 0.004, 0.006]


def test_a_tracks_boxes_are_not_given_to_footage_of_another_size(clip, tmp_path):
    given = Track.of([replace(ROWS[0], status="given")], footage_of(open_recording(clip)))
    write_track(given, tmp_path / "t.csv")
    options = "--boxes", tmp_path / "t.csv", "--end", 1, "-o", tmp_path / "again.csv"
    with pytest.raises(LockonError, match="another size"):
        lockon("track", write(tmp_path / "big.mp4", DOUBLED), *options)
    assert lockon("track", clip, *options).exit_code == 0


@pytest.mark.parametrize("name", ["all.ffconcat", "all.m3u8"])
def test_a_playlist_is_all_the_files_that_it_names(tmp_path, name):
    def record(frames):
        if name.endswith("m3u8"):
            return write(
                tmp_path / name,
                frames,
                container={"hls_segment_filename": str(part)[:-4] + "%d.ts"},
            )
        (tmp_path / name).write_text("ffconcat version 1.0\n# it's one\nfile 'part0.ts'\n")
        return write(part, frames)

    part = tmp_path / "part0.ts"
    record(FRAMES)
    track = Track.of(ROWS, footage_of(open_recording(tmp_path / name)))
    with pytest.raises(LockonError, match="is an input"):
        convert(track, "mot", part, video=tmp_path / name, overwrite=True)
    record(FRAMES[::-1])
    with pytest.raises(LockonError, match="other footage"):
        fitted(track, open_recording(tmp_path / name))


@pytest.mark.parametrize("name", ["images", "a.mjpeg"])
def test_a_track_remembers_that_its_rate_was_guessed(tmp_path, name):
    source, path = tmp_path / name, tmp_path / "t.csv"
    if source.suffix:
        write(source, FRAMES, "mjpeg", "yuvj420p")
    else:
        source.mkdir()
        for number, frame in enumerate(FRAMES):
            Image.fromarray(frame).save(source / f"{number}.bmp")
    command, recording = ("track", source, "--box", BOXES[0], "-o", path), open_recording(source)
    assert "records no frame rate" in lockon(*command).stderr
    guessed = read_track(path)
    assert guessed.footage.rate_guessed and fitted(guessed, recording).footage.rate_guessed
    assert not at_rate(guessed, 30).footage.rate_guessed
    unmarked = replace(guessed, footage=replace(guessed.footage, rate_guessed=False))
    assert fitted(unmarked, recording).footage.rate_guessed
    lockon(*command, "--fps", 30, "--overwrite")
    assert not fitted(read_track(path), recording).footage.rate_guessed


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (walk(12)[0], "has 12 frames, not 6"),
        (walk(12)[0][6:], "out of step"),
        ([frame[::-1, ::-1].copy() for frame in walk(12)[0][:6]], "shows something else"),
        ([frame // 2 + 60 for frame in walk(12)[0][:6]], None),
    ],
    ids=["trimmed", "shifted", "other", "graded"],
)
def test_a_copy_must_have_the_same_length_and_pictures(tmp_path, frames, cause):
    proxy = write(tmp_path / "proxy.mp4", walk(12)[0][:6])
    convert(Track.of(ROWS), "csv", tmp_path / "t.csv", video=proxy)
    original = open_recording(write(tmp_path / "original.mp4", frames))
    with pytest.raises(LockonError, match=cause) if cause else nullcontext():
        assert len(fitted(read_track(tmp_path / "t.csv"), original, copy=True)) == len(ROWS)
