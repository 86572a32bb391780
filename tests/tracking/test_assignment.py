import numpy as np
import pytest

from lockon import Box
from lockon.tracking.association import Claim, assign

LEFT, RIGHT = Box(0, 0, 10, 10), Box(20, 0, 10, 10)
RIVALS = ~np.eye(2, dtype=bool)


def test_a_target_with_a_second_choice_gives_way_to_one_without():
    choosy, needy = assign([Claim([LEFT, RIGHT], [100, 60]), Claim([LEFT], [80])], RIVALS)
    assert choosy[0] < 0.05 and choosy[1] == 1 and needy[0] > 0.3


def test_the_shares_give_the_exact_chances_for_one_object():
    (first,), _ = assign([Claim([LEFT], [9]), Claim([LEFT], [10])], RIVALS)
    assert 9 * first / (1 + 9 * first) == pytest.approx(9 / (1 + 9 + 10))


def test_targets_that_do_not_compete_share_freely():
    claims = [Claim([LEFT], [9]), Claim([LEFT], [10])]
    assert assign(claims, np.zeros((2, 2), bool)) == [[1], [1]]
