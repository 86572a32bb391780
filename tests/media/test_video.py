from fractions import Fraction

import av
import numpy as np
import pytest
from footage import add_tone, follows, ground, number_of, numbered, walk, write

import lockon
from lockon import DamagedVideoError, LockonError
from lockon.media import source
from lockon.media.backwards import backwards
from lockon.media.opening import frame_number, open_recording
from lockon.media.video import VideoFile

FRAMES, BOXES = walk()


def tracked(path, model, box=BOXES[0], **options):
    return list(lockon.track(path, box, model=model, **options))


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("a.mp4", "libx264", "yuv420p10le"),
        ("a.mp4", "libx264", "yuvj420p"),
        ("a.mp4", "libx264", "gray"),
        ("a.mp4", "libx265", "yuv420p"),
        ("a.webm", "libvpx-vp9", "yuv420p"),
        ("a.mkv", "libsvtav1", "yuv420p"),
        ("a.avi", "mjpeg", "yuvj422p"),
        ("a.mov", "prores_ks", "yuv422p10le"),
        ("a.gif", "gif", "rgb8"),
        ("a.ts", "libx264", "yuv420p"),
    ],
)
def test_every_codec_gives_the_same_track(tmp_path, model, name, codec, pix_fmt):
    assert follows(tracked(write(tmp_path / name, FRAMES, codec, pix_fmt), model), BOXES)


@pytest.mark.parametrize("matrix", ["itu601", "itu709"])
@pytest.mark.parametrize("span", ["MPEG", "JPEG"])
def test_colours_come_back_in_any_matrix_and_range(tmp_path, matrix, span):
    colour = np.full((32, 32, 3), (200, 40, 90), np.uint8)
    frame = av.VideoFrame.from_ndarray(colour).reformat(
        format="yuv420p", dst_colorspace=matrix, dst_color_range=span
    )
    with av.open(tmp_path / "a.mp4", "w") as output:
        stream = output.add_stream("libx264", 25, width=32, height=32)
        stream.codec_context.colorspace, stream.codec_context.color_range = (
            {"itu601": 5, "itu709": 1}[matrix],
            frame.color_range,
        )
        output.mux(stream.encode(frame) + stream.encode())
    read = open_recording(tmp_path / "a.mp4").frame(0)
    for pixels in (read.rgb(), np.asarray(read.picture.image())):
        np.testing.assert_allclose(pixels, colour, atol=4)


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_boxes_refer_to_the_upright_picture(tmp_path, model, turns, mirrored):
    stored = [
        np.ascontiguousarray(np.rot90(frame[:, :: -1 if mirrored else 1], -turns))
        for frame in FRAMES[:4]
    ]
    path = write(
        tmp_path / "phone.mp4",
        stored,
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert np.abs(open_recording(path).frame(0).rgb().astype(int) - FRAMES[0]).mean() < 6
    assert follows(tracked(path, model), BOXES[:4])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_times_and_seeks_are_exact_with_b_frames_a_late_start_and_a_varying_rate(tmp_path, name):
    stamps = (5000 + np.cumsum([0, *[20, 40, 100] * 20])).tolist()
    video = open_recording(
        write(
            tmp_path / name,
            numbered(61),
            stamps=stamps,
            options={"g": "12", "bf": "3", "x264-params": "open-gop=1:scenecut=0:b-adapt=0"},
        )
    )
    times = [(stamp - 5000) / 1000 for stamp in stamps]
    assert [frame.time for frame in video.frames()] == pytest.approx(times) == video.times
    for start in range(61):
        run = [(frame.index, number_of(frame.rgb())) for frame in video.frames(start)]
        assert run == [(n, n) for n in range(start, 61)]
        assert frame_number(f"{times[start]:.3f}s", video) == start


@pytest.mark.parametrize("name", ["a.avi", "a.h264"])
def test_files_without_display_times_still_seek_exactly(tmp_path, name):
    video = open_recording(write(tmp_path / name, numbered(30), options={"g": "8", "bf": "2"}))
    assert [number_of(video.frame(n).rgb()) for n in (29, 3, 17)] == [29, 3, 17]
    assert video.times == pytest.approx(np.arange(30) / 25)


def test_reading_backwards_holds_a_few_frames_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "HELD_PIXELS", 128 * 64 * 7)
    video = open_recording(write(tmp_path / "a.mp4", numbered(40), options={"g": "16"}))
    assert video.frames_held == 7
    assert [number_of(frame.rgb()) for frame in backwards(video, 37, 2)] == list(range(37, 1, -1))


@pytest.mark.parametrize(
    ("group", "on_disk", "starts"),
    [(3, 0, [33, 27, 21, 15, 9, 2]), (16, 9, [32, 16, 2]), (16, 3, [32, 22, 16, 6, 2])],
)
def test_reading_backwards_starts_at_keyframes_and_changes_no_pixel(
    tmp_path, monkeypatch, group, on_disk, starts
):
    monkeypatch.setattr(source, "HELD_PIXELS", 128 * 64 * 7)
    monkeypatch.setattr("lockon.media.backwards._STORED_PIXELS", 128 * 64 * on_disk)
    path = write(
        tmp_path / "a.mp4",
        numbered(40),
        options={"g": str(group), "sc_threshold": "0"},
        prepare=lambda stream: stream.set_display_rotation(90),
    )
    video, asked = open_recording(path), []
    forwards, read = list(video.frames()), video.frames
    monkeypatch.setattr(video, "frames", lambda start: asked.append(start) or read(start))
    for frame, expected in zip(backwards(video, 37, 2), forwards[37:1:-1], strict=True):
        assert (frame.index, frame.time) == (expected.index, expected.time)
        assert frame.picture.image() == expected.picture.image()
    assert asked == starts


def test_a_browsers_webm_without_a_length_is_read_whole(tmp_path):
    video = open_recording(
        write(tmp_path / "a.webm", numbered(20), "libvpx", container={"live": "1"})
    )
    assert video.expected is None
    assert [number_of(frame.rgb()) for frame in video.frames()] == list(range(20))


def test_non_square_pixels_are_stretched_as_a_player_would(tmp_path, model):
    def anamorphic(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write(
        tmp_path / "a.mp4",
        [np.ascontiguousarray(frame[:, ::2]) for frame in FRAMES],
        prepare=anamorphic,
    )
    assert open_recording(path).frame(0).rgb().shape == (240, 320, 3)
    assert follows(tracked(path, model), BOXES)


def test_a_change_of_frame_size_keeps_the_first_frames_coordinates(tmp_path, model):
    larger = [frame.repeat(2, 0).repeat(2, 1) for frame in FRAMES[6:]]
    parts = write(tmp_path / "a.ts", FRAMES[:6]), write(tmp_path / "b.ts", larger)
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    rows = tracked(tmp_path / "both.ts", model)
    assert follows(rows, BOXES)
    assert (np.diff([row.time for row in rows]) > 0).all()


def test_16_bit_video_with_a_narrow_range_is_tracked(tmp_path, model):
    deep = [(7000 + frame[..., 0].astype(np.uint16)) for frame in FRAMES]
    assert follows(tracked(write(tmp_path / "a.mkv", deep, "ffv1", "gray16le"), model), BOXES)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("harm", ["cut", "hole"])
def test_damage_keeps_the_good_frames_and_names_the_first_bad_one(tmp_path, name, harm):
    noisy = [
        np.maximum(frame, np.random.default_rng(n).integers(90, size=frame.shape, dtype=np.uint8))
        for n, frame in enumerate(numbered(60))
    ]
    path = write(
        tmp_path / name, noisy, container={"movflags": "faststart"} if name == "a.mp4" else None
    )
    data = path.read_bytes()
    half = len(data) // 2
    path.write_bytes(data[:half] + (b"" if harm == "cut" else bytes(6000) + data[half + 6000 :]))
    seen = []
    with pytest.raises(DamagedVideoError) as error:
        seen.extend(number_of(frame.rgb()) for frame in open_recording(path).frames())
    assert 15 < len(seen) < 40
    assert seen == list(range(len(seen)))
    assert f"frame {len(seen)}" in str(error.value)


def test_sound_alone_is_named_as_such(tmp_path):
    with av.open(tmp_path / "a.m4a", "w") as output:
        add_tone(output, 0.2)
    with pytest.raises(LockonError, match="sound only"):
        open_recording(tmp_path / "a.m4a")


def test_a_cover_picture_is_passed_over(tmp_path, model):
    with av.open(tmp_path / "a.mkv", "w") as output:
        cover = output.add_stream("mjpeg", 25, width=64, height=64, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic
        video = output.add_stream("libx264", 25, width=320, height=240)
        output.mux(cover.encode(av.VideoFrame.from_image(ground((64, 64)))) + cover.encode())
        for frame in FRAMES:
            output.mux(video.encode(av.VideoFrame.from_ndarray(frame)))
        output.mux(video.encode())
    assert follows(tracked(tmp_path / "a.mkv", model), BOXES)


@pytest.mark.parametrize(
    "name", ["my clip é.mp4", "100%d.mp4", "http:clip.mp4", "-dash.mp4", "concat:a.mp4"]
)
def test_awkward_names_are_read_as_files(tmp_path, monkeypatch, name):
    write(tmp_path / name, numbered(3))
    monkeypatch.chdir(tmp_path)
    assert len(open_recording(name)) == 3


@pytest.mark.parametrize(
    ("moment", "frame"), [("7", 7), ("0.4s", 10), ("0:00.41", 11), ("0:0:1", 25)]
)
def test_moments_are_frames_or_times(tmp_path, moment, frame):
    assert frame_number(moment, open_recording(write(tmp_path / "a.mp4", numbered(30)))) == frame


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "mpeg2video"), ("a.mp4", "libx264")])
def test_interlaced_video_is_not_combed_wherever_reading_starts(tmp_path, name, codec):
    fields = np.zeros((24, 64, 192, 3), np.uint8)
    for number, field in enumerate(fields):
        field[:, 6 * number : 6 * number + 30] = 255
    woven = fields[::2].copy()
    woven[:, 1::2] = fields[1::2, 1::2]
    options = {"flags": "+ildct+ilme", "g": "4", "bf": "2", "b": "2M"}
    video = open_recording(write(tmp_path / name, woven, codec, options=options))
    frames = list(video.frames())
    assert [frame.time for frame in frames] == pytest.approx(np.arange(12) / 25)
    for frame in frames:
        pixels = frame.rgb().astype(int)
        assert np.abs(np.diff(pixels, axis=0)).mean() < 2
        assert (video.frame(frame.index).rgb() == pixels).all()


@pytest.mark.parametrize("suffix", ["mp4", "ts"])
@pytest.mark.parametrize("duration", ["", "duration 0.6\n"])
def test_a_seek_lands_on_its_frame_in_any_chapter_of_a_list(tmp_path, suffix, duration):
    text = "ffconcat version 1.0\n"
    for first in (0, 15, 30):
        write(tmp_path / f"{first}.{suffix}", numbered(45)[first : first + 15], options={"g": "6"})
        text += f"file {first}.{suffix}\n{duration}"
    (tmp_path / "all.ffconcat").write_text(text)
    video = open_recording(tmp_path / "all.ffconcat")
    for start in (3, 14, 15, 16, 29, 37, 44):
        run = [(frame.index, number_of(frame.rgb())) for frame in video.frames(start)]
        assert run == [(n, n) for n in range(start, 45)]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("lost", [1, 2])
def test_damage_in_the_last_frames_is_reported(tmp_path, threads, lost):
    path = write(tmp_path / "a.mp4", numbered(30), container={"movflags": "faststart"})
    with av.open(path) as container:
        place = [packet.pos for packet in container.demux() if packet.size][-lost]
    path.write_bytes(path.read_bytes()[:place].ljust(path.stat().st_size, b"\0"))
    seen = []
    with pytest.raises(DamagedVideoError):
        seen.extend(number_of(frame.rgb()) for frame in VideoFile(path, threads).frames())
    assert seen == list(range(len(seen)))
    assert len(seen) > 20


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_skimming_gives_keyframes_under_their_own_numbers(tmp_path, name):
    options = {"g": "12", "bf": "3", "x264-params": "open-gop=1:scenecut=0"}
    video = open_recording(write(tmp_path / name, numbered(50), options=options))
    assert video.keyframes == [0, 12, 24, 36, 48]
    with video.skimming() as skim:
        for number in 36, 0, 48, 12, 12:
            frame = skim(number)
            assert frame.index == number_of(frame.rgb()) == number


def test_a_tag_that_is_not_utf8_does_no_harm(tmp_path):
    path = write(tmp_path / "a.mkv", numbered(2), prepare=lambda s: s.metadata.update(title="cafX"))
    path.write_bytes(path.read_bytes().replace(b"cafX", b"caf\xe9"))
    assert len(open_recording(path)) == 2
