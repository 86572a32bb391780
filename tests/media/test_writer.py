import av
import numpy as np
import pytest
from av.stream import Disposition
from footage import lockon, walk, write

from lockon.media.opening import open_recording
from lockon.media.writer import writing_video

FRAMES, BOXES = walk()


def render(path, *options):
    output = path.with_name("out.mp4")
    lockon(
        "track",
        path,
        "--box",
        BOXES[0],
        "-o",
        path.with_name("out.csv"),
        "--render",
        output,
        *options,
    )
    return output


def test_the_render_keeps_timing_and_orientation(tmp_path):
    stamps = np.cumsum([700, *[20, 90] * 5, 30]).tolist()
    stored = [np.ascontiguousarray(np.rot90(frame, -1)) for frame in FRAMES]
    source = write(
        tmp_path / "a.mp4",
        stored,
        stamps=stamps,
        prepare=lambda stream: stream.set_display_rotation(90),
    )
    video = open_recording(render(source))
    assert [frame.time for frame in video.frames()] == pytest.approx(
        open_recording(source).times, abs=1e-3
    )
    drawn = video.frame(0).rgb().astype(int)
    assert np.median(np.abs(drawn - FRAMES[0])) < 6
    assert drawn[int(BOXES[0].y) + 1, int(BOXES[0].x) + 3, 1] > 180


def test_odd_sizes_become_video_that_browsers_play(tmp_path):
    source = write(
        tmp_path / "a.mkv", [np.ascontiguousarray(frame[:239, :319]) for frame in FRAMES], "ffv1"
    )
    with av.open(render(source)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == (
            "h264",
            "yuv420p",
            320,
            240,
        )


def test_sound_stays_in_step_from_a_later_start(tmp_path):
    source = write(tmp_path / "a.mp4", [FRAMES[0]] * 50, sound=True)
    with av.open(render(source, "--start", "0.6s")) as container:
        frames = list(container.decode(audio=0))
    assert next(
        frame.time for frame in frames if np.abs(frame.to_ndarray()).max() > 0.2
    ) == pytest.approx(0.4, abs=0.04)
    assert frames[-1].time == pytest.approx(1.4, abs=0.06)


def copied(source):
    with open_recording(source) as video, writing_video(source.with_name("out.mp4"), video) as add:
        for frame in video.frames():
            add(frame.time, frame.picture.image)
    return av.open(source.with_name("out.mp4"))


def with_tones(path, start, *rates):
    """A second of video from ``start`` on, with a sound track at each rate. The last is default."""
    with av.open(path, "w") as output:
        video = output.add_stream("libx264", 25, width=64, height=48)
        sounds = [output.add_stream("aac", rate, layout="mono") for rate in rates]
        sounds[-1].disposition, sounds[-1].metadata["language"] = Disposition.default, "deu"
        for number in range(25):
            frame = av.VideoFrame.from_ndarray(np.zeros((48, 64, 3), np.uint8))
            frame.pts = 25 * start + number
            output.mux(video.encode(frame))
        output.mux(video.encode())
        for sound, rate in zip(sounds, rates, strict=True):
            wave = np.sin(np.arange(rate, dtype=np.float32) / 9)[None] / 2
            frame = av.AudioFrame.from_ndarray(wave, "fltp", "mono")
            frame.sample_rate, frame.pts = rate, start * rate
            output.mux(sound.encode(frame) + sound.encode())
    return path


def test_every_sound_track_is_kept_with_its_language_and_role(tmp_path):
    with copied(with_tones(tmp_path / "a.mkv", 0, 44100, 48000)) as container:
        first, second = container.streams.audio
        assert second.language == "deu"
        assert [bool(s.disposition & Disposition.default) for s in (first, second)] == [False, True]
        assert min(s.duration * s.time_base for s in (first, second)) > 0.95


@pytest.mark.parametrize("start", [2, 0])
def test_sound_goes_on_where_its_rate_changes_or_its_clock_restarts(tmp_path, start):
    parts = with_tones(tmp_path / "1.ts", 1, 44100), with_tones(tmp_path / "2.ts", start, 48000)
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    with copied(tmp_path / "a.ts") as container:
        loud = [frame.time for frame in container.decode(audio=0) if frame.to_ndarray().max() > 0.3]
    assert len(loud) * 1024 / 48000 > 1.9 and loud[-1] == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("name", ["swift", "siamfc", "pixcorr"])
def test_the_heatmap_glows_on_the_target(clip, name):
    drawn = (
        open_recording(render(clip, "--heatmap", "--model", name, "--end", 2))
        .frame(2)
        .rgb()
        .astype(int)
    )
    x, y = map(int, BOXES[2].centre)
    assert (drawn - FRAMES[2])[y - 8 : y + 8, x - 8 : x + 8, :2].mean() > 25
