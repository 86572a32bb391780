"""The strobe, and the values in the render."""

import av
import numpy as np
import pytest
from filming import Film
from footage import lockon
from PIL import Image
from scipy import ndimage

from lockon import LockonError, measure
from lockon.exports.converting import convert
from lockon.measuring.showing import captions
from lockon.tracks.file import write_track


@pytest.mark.parametrize("camera", ["fixed", "panning"])
def test_a_strobe_has_the_ball_at_even_times_on_its_path_in_the_scene(tmp_path, camera):
    film = Film(camera=camera, seconds=0.6, size=(320, 192), radius=8)
    convert(film.track(), "strobe", tmp_path / "s.png", video=film.write(tmp_path / "clip.mp4"))
    red, green, _ = np.moveaxis(np.asarray(Image.open(tmp_path / "s.png"), int)[:192], 2, 0)
    for x, y in film.position(film.times).astype(int):
        ball = (red - green > 40)[y - 6 : y + 7, x - 6 : x + 7]
        assert ndimage.binary_closing(ball, iterations=1).mean() > 0.4


def test_the_command_draws_a_strobe_and_a_render_from_the_video(tmp_path):
    film = Film(seconds=0.4, size=(160, 96), radius=6)
    write_track(film.track(), track := tmp_path / "t.csv")
    command = "measure", track, "-o", "-", "--video", film.write(tmp_path / "clip.mp4")
    with pytest.raises(LockonError, match="--video"):
        lockon(*command[:4], "--strobe", tmp_path / "s.png")
    lockon(*command, "--strobe", tmp_path / "s.jpg", "--render", tmp_path / "r.mp4")
    assert Image.open(tmp_path / "s.jpg").format == "JPEG"
    with av.open(tmp_path / "r.mp4") as video:
        assert len(list(video.decode(video=0))) == 12


def test_a_render_shows_the_speeds_of_the_table(tmp_path, monkeypatch):
    film, written = Film(seconds=0.4, size=(160, 96), radius=6), []
    track, video = film.track(), film.write(tmp_path / "clip.mp4")
    motion = measure(track, video, scale=(0, 0, 100, 0, 2))
    monkeypatch.setattr(captions, "draw_text", lambda pen, at, text, *_: written.append(text))
    convert(track, "render", tmp_path / "r.mp4", video=video, motion=motion)
    assert written == [f"{speed:.2f} m/s" for speed in motion["speed"]]
    with pytest.raises(LockonError, match="not for csv"):
        convert(track, "csv", tmp_path / "t.csv", motion=motion)
