"""Accuracy and speed beside other trackers, which take turns on the same frames in one run.

lockon's own models run twice. They repeat exactly, so the shorter of a frame's two times shows the
slowest update without the machine's interruptions. Means are those of the first run.
"""

import importlib
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from common import parser, show
from nanotrack import NanoTrackV3

from lockon.core.geometry import overlaps
from lockon.datasets import open_dataset
from lockon.datasets.sequence import Sequence
from lockon.evaluation.adapters import Adapter, OpenCVAdapter
from lockon.evaluation.entrants import Entrant
from lockon.evaluation.one_pass import OVERLAPS

_TURN = 25
"""The frames that each tracker gets before the next one has them."""
_RESAMPLES = 10_000
_WIDE_GAP = 0.15


def earlier_tracker(source: Path, threads: int) -> Callable[[], Adapter]:
    """Import another checkout of lockon beside this one."""

    def unload() -> dict:
        names = [name for name in sys.modules if name.partition(".")[0] == "lockon"]
        return {name: sys.modules.pop(name) for name in names}

    present = unload()
    sys.path.insert(0, str(source))
    tracker = importlib.import_module("lockon").Tracker
    del sys.path[0]
    unload()
    sys.modules.update(present)
    return lambda: Adapter(tracker(threads=threads))


def play(makers: list[Callable[[], Adapter]], sequence: Sequence) -> np.ndarray:
    """Give trackers x frames x (overlap, found, seconds). The first frame is the given box."""
    frames = (frame.rgb() for frame in islice(sequence.open().frames(), len(sequence)))
    trackers, first = [make() for make in makers], next(frames)
    rows = [[(*sequence.box(0), True, np.nan)] for _ in trackers]
    for tracker in trackers:
        tracker.init(tracker.prepare(first), sequence.box(0))
    while turn := list(islice(frames, _TURN)):
        for tracker, record in zip(trackers, rows, strict=True):
            for frame in map(tracker.prepare, map(np.copy, turn)):
                began = time.perf_counter()
                result = tracker.update(frame)
                record.append((*result.box, result.found, time.perf_counter() - began))
    table = np.array(rows)
    overlap = np.where(sequence.visible, overlaps(table[..., :4], sequence.boxes), np.nan)
    return np.dstack([overlap, table[..., 4:]])


def lead(differences: np.ndarray) -> str:
    draws = np.random.default_rng(0).choice(differences, (_RESAMPLES, len(differences)))
    low, high = np.percentile(draws.mean(1), [2.5, 97.5])
    return f"{differences.mean():+.3f} [{low:+.3f}, {high:+.3f}]"


def main() -> None:
    options = parser(__doc__, "swift", "opencv:csrt", "opencv:kcf")
    options.add_argument("--threads", type=int, default=1)
    options.add_argument("--v3", type=Path, help="a folder with NanoTrack V3's two ONNX files")
    options.add_argument("--earlier", type=Path, help="the src folder of another checkout")
    arguments = options.parse_args()
    entrants, threads = [Entrant.parse(text) for text in arguments.models], arguments.threads
    makers = {entrant.name: partial(entrant.create, threads, masks=True) for entrant in entrants}
    if arguments.earlier:
        makers["earlier"] = earlier_tracker(arguments.earlier, threads)
    if arguments.v3:
        makers["NanoTrack V3"] = partial(OpenCVAdapter, partial(NanoTrackV3, arguments.v3, threads))
    repeated = [entrant.name for entrant in entrants if entrant.kind == "lockon"]
    lineup = [*makers.values(), *(makers[name] for name in repeated)]
    sequences = open_dataset(arguments.dataset).sequences
    plays = [play(lineup, sequence) for sequence in sequences]

    success = np.transpose(
        [[(own[~np.isnan(own), None] > OVERLAPS).mean() for own in p[..., 0]] for p in plays]
    )
    _, found, seconds = np.concatenate([p[:, 1:] for p in plays], 1).transpose(2, 0, 1)
    first, means = entrants[0].name, seconds.mean(1)
    show(
        f"With {threads} thread(s) each. The second half is every other sequence, from the second",
        ["tracker", "success AUC", "second half", f"{first}'s lead there", "mean ms", "ratio"],
        (
            [
                name,
                success[n].mean(),
                success[n, 1::2].mean(),
                lead((success[0] - success[n])[1::2]),
                f"{1000 * means[n]:.2f}",
                f"{means[n] / means[0]:.2f}",
            ]
            for n, name in enumerate(makers)
        ),
    )
    show(
        f"Where {first}'s AUC differs from another's by more than {_WIDE_GAP}",
        ["sequence", *makers],
        (
            [sequence.name, *scores]
            for sequence, scores in zip(sequences, success[: len(makers)].T, strict=True)
            if np.abs(scores - scores[0]).max() > _WIDE_GAP
        ),
    )
    rows = []
    for again, name in enumerate(repeated, len(makers)):
        n = list(makers).index(name)
        least, usual = seconds[[n, again]].min(0), seconds[n, found[n] > 0].mean()
        figures = np.percentile(least, [50, 99, 100]) / usual
        rows.append([name, f"{1000 * usual:.2f}", *(f"{figure:.1f}" for figure in figures)])
    header = ["tracker", "mean ms while tracking", "median", "99th percentile", "slowest"]
    show("All updates, over the mean while tracking", header, rows)
