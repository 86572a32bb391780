import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra.numpy import array_shapes, arrays

from lockon import Box, LockonError
from lockon.core.mask import Mask
from lockon.core.prompt import Click, Prompt


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=20)))
def test_a_mask_unpacks_to_the_pixels_it_was_made_from(pixels):
    mask = Mask.of(pixels)
    assert (mask.array() == pixels).all() if pixels.any() else mask is None


def test_a_window_is_placed_in_its_frame():
    mask = Mask.of(np.array([[False, True], [False, True]]), origin=(5, 7), size=(10, 20))
    assert mask.box == Box(6, 7, 1, 2)
    assert np.argwhere(mask.array()).tolist() == [[7, 6], [8, 6]]


def test_points_add_and_remove():
    assert Prompt.of(point=(3, 4)).clicks == (Click(3, 4, True),)
    assert Prompt.of(point=[(3, 4, 1), (5, 6, 0)]).clicks[1] == Click(5, 6, False)


@pytest.mark.parametrize("corners", ["(1, 2), (9, 1), (8, 9), (2, 8)", [1, 2, 9, 1, 8, 9, 2, 8]])
def test_a_planes_box_is_the_bounds_of_its_corners(corners):
    prompt = Prompt.of(corners=corners)
    assert (prompt.corners, prompt.box) == ((1, 2, 9, 1, 8, 9, 2, 8), Box(1, 1, 8, 8))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "give a box"),
        ({"point": (1, 2, 0)}, "on the target"),
        ({"point": (1, 2, 3, 4)}, "two numbers"),
        ({"point": (1, float("nan"))}, "two numbers"),
        ({"point": (0.2, 0.3)}, "fractions"),
        ({"point": (99, 2)}, "outside"),
        ({"mask": np.zeros((9, 9))}, "empty"),
        ({"mask": np.ones((4, 4))}, "does not fit"),
        ({"corners": (0, 0, 8, 0, 8, 8)}, "eight numbers"),
        ({"corners": (0, 0, 8, 0, 0, 8, 8, 8)}, "cross"),
        ({"corners": (0, 0, 0, 8, 8, 8, 8, 0)}, "anticlockwise"),
        ({"corners": (0, 0, 4, 0, 8, 0, 4, 8)}, "in line"),
        ({"corners": (0, 0, 30, 0, 9, 9, 0, 30)}, "points inwards"),
        ({"corners": (0, 0, 1, 0, 1, 1, 0, 1)}, "fractions"),
        ({"corners": (0, 0, 8, 0, 12, 8, 0, 8)}, "12,8 is outside"),
    ],
)
def test_a_bad_prompt_is_named(given, cause):
    with pytest.raises(LockonError, match=cause):
        Prompt.of(**given).inside((9, 9))
