from footage import scene

from lockon import MultiTracker
from lockon.core.picture import Picture
from lockon.media.source import Frame
from lockon.planning.lookahead import Lookahead
from lockon.tracking.hindsight import REMEMBERED


def play(model, scenes):
    """Which frames the target is found in at once and with hindsight, and the longest delay."""
    tracker = MultiTracker(model)
    lookahead, at_once, settled, delay = Lookahead(tracker), [], [], 0
    for index, (pixels, boxes) in enumerate(scenes):
        settled += lookahead.push(Frame(index, index / 30, Picture.of(pixels)))
        delay = max(delay, index + 1 - len(settled))
        if index:
            at_once.append(tracker.result(1).found)
        else:
            lookahead.add(1, pixels, boxes[0])
    settled += lookahead.flush()
    assert [frame.index for frame, _ in settled] == list(range(len(scenes)))
    return at_once, [results[1].found for _, results in settled[1:]], delay


def test_an_absence_is_not_filled_in(model):
    here = scene((160, 120))
    at_once, settled, _ = play(model, [here] * 3 + [scene()] * 5 + [here] * 2)
    assert at_once == settled == [True] * 2 + [False] * 5 + [True] * 2


def test_a_target_that_the_scan_finds_late_is_followed_back_to_its_return(model):
    size = 1400, 800
    back = [scene((1320 - 2 * n, 720), size=size) for n in range(30)]
    scenes = [scene((80, 80), size=size)] * 3 + [scene(size=size)] * 2 + back
    at_once, settled, delay = play(model, scenes)
    assert not any(at_once[2:5])
    assert settled == [True] * 2 + [False] * 2 + [True] * 30
    assert delay == REMEMBERED
