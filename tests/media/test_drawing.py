import unicodedata

import matplotlib
import numpy as np
import pytest
from PIL import Image

from lockon import Box
from lockon.core.mask import Mask
from lockon.media.drawing import Overlay
from lockon.tracks.table import Row

Y, X = np.mgrid[:120, :160]
DISC = np.hypot(X - 80, Y - 70) < 30


def drawn(name, outline=None):
    row = Row(0, 0.0, name, Box(50, 40, 60, 60), 1.0, "given", outline)
    return np.asarray(Overlay({name: "#00ff00"}).draw(Image.new("RGB", (160, 120), "navy"), [row]))


@pytest.mark.parametrize("letters", ["üöß", "łőș", "ЖЩЯ", "λψΩ"])
def test_each_letter_has_its_own_shape(letters):
    assert len({drawn(letter).tobytes() for letter in [*letters, "\U0010fffe"]}) == 4


def test_a_separate_accent_joins_its_letter():
    assert (drawn(unicodedata.normalize("NFD", "Müller")) == drawn("Müller")).all()


def test_other_scripts_come_from_a_system_font(monkeypatch):
    from lockon.media import lettering

    # Matplotlib's STIX fonts have this kana and these script capitals, and DejaVu Sans has not.
    monkeypatch.setattr(lettering, "_SYSTEM_FOLDERS", [matplotlib.get_data_path()])
    lettering._system_fonts.cache_clear()
    shapes = {drawn(letter).tobytes() for letter in "の\U0001d49c\U0001d49e\U0010fffe"}
    lettering._system_fonts.cache_clear()
    assert len(shapes) == 4


def test_an_outline_is_tinted_inside_and_solid_at_its_edge():
    pixels = drawn("a", Mask.of(DISC))
    assert pixels[70, 90].tolist() == pytest.approx([0, 80, 88], abs=1)
    assert pixels[90, 101].tolist() == [0, 255, 0]
    assert pixels[95, 105].tolist() == [0, 0, 128]
