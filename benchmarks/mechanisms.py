"""What each part of the tracking step adds: swift with one part off at a time."""

from dataclasses import replace

import long_term
import numpy as np
from absences import episodes
from common import parser, show
from shaking import shaken

from lockon import Tracker
from lockon.datasets import open_dataset
from lockon.evaluation.entrants import Adapter
from lockon.evaluation.one_pass import OVERLAPS, curve_measures
from lockon.evaluation.protocols import run_protocol
from lockon.runtime.model import Model

WITHOUT: dict[str, dict[str, float]] = {
    "nothing": {},
    "refreshing the recent view": {"remember_above": 2},
    "the higher bar after a loss": {"regain_share": 0},
    "the scan of the whole frame": {"scan_size": 0},
    "the motion prior": {"window": 0, "momentum": 0},
    "the second search after a jolt": {"jolt_from": 0},
}


def main() -> None:
    sequences = open_dataset(parser(__doc__).parse_args().dataset).sequences
    trackers = {}
    for name, changes in WITHOUT.items():
        model = Model("swift", threads=1)
        model.settings = replace(model.settings, step=replace(model.settings.step, **changes))
        trackers[name] = Adapter(Tracker(model))
    plays = long_term.play_all(trackers, episodes(sequences, sequences[1::2]))
    shaken_plays = long_term.play_all(trackers, shaken(sequences))
    rows = []
    for name, tracker in trackers.items():
        runs = [
            (each, each.open().size, [run_protocol(tracker, each, "one-pass")])
            for each in sequences
        ]
        whole = curve_measures(runs, "plain")["success"].value
        jolted = np.mean([(each[:, :1] > OVERLAPS).mean() for each in shaken_plays[name]])
        rows.append([name, whole, jolted, *long_term.figures(plays[name])])
    show("Mechanisms", ["without", "success AUC", "shaken", *long_term.HEADER], rows)


if __name__ == "__main__":
    main()
