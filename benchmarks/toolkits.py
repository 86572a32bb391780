"""lockon's measures beside those of the got10k package and vot-toolkit, on the same results.

Give it a folder from `lockon eval --protocol both` on sequences in VOT's layout, and a copy
of those sequences that vot-toolkit can read.
"""

import argparse
from pathlib import Path

import numpy as np
from common import show
from got10k.experiments import ExperimentGOT10k, ExperimentOTB
from got10k.utils.metrics import rect_iou
from vot.analysis import longterm, supervised
from vot.dataset import load_sequence
from vot.region import Rectangle, Special, calculate_overlaps

from lockon.evaluation.protocols import TRACKED, Trajectory
from lockon.evaluation.scoring import Score, Scores, score_study


def got10k_figures(scores: Scores, score: Score) -> dict[str, float]:
    otb, curves, pooled = object.__new__(ExperimentOTB), [], []
    otb.nbins_iou, otb.nbins_ce = 21, 51
    for sequence, run in zip(scores.dataset.sequences, score.runs["one-pass"], strict=True):
        boxes = np.vstack([sequence.boxes[:1], run.boxes[1:]])
        success, precision = otb._calc_curves(*otb._calc_metrics(boxes, sequence.boxes))
        curves.append([success.mean(), precision[20]])
        pooled.append(rect_iou(boxes[1:].copy(), sequence.boxes[1:].copy(), sequence.open().size))
    average, half, _, curve = ExperimentGOT10k._evaluate(None, np.concatenate(pooled), [])
    return dict(
        zip(
            ("success", "precision", "AO", "SR0.5", "SR0.75"),
            (*np.mean(curves, 0), average, half, curve[75]),
            strict=True,
        )
    )


def _regions(run: Trajectory) -> list[Rectangle | Special]:
    return [
        Rectangle(*box) if state == TRACKED else Special(int(state))
        for box, state in zip(run.boxes, run.states, strict=True)
    ]


def vot_figures(scores: Scores, score: Score, root: Path) -> dict[str, float]:
    sequences = [load_sequence(str(root / each.name)) for each in scores.dataset.sequences]
    each_sequence, fragments, finished = [], [], []
    for sequence, run in zip(sequences, map(_regions, score.runs["reset"]), strict=True):
        each_sequence.append(
            [supervised.compute_accuracy(run, sequence)[0], supervised.count_failures(run)[0]]
        )
        overlaps = calculate_overlaps(run, sequence.groundtruth(), sequence.size)
        failures, starts = supervised.locate_failures_inits(run)
        fragments += [
            overlaps[start:end] for start, end in zip(starts, [*failures, None], strict=False)
        ]
        finished += [number >= len(failures) for number in range(len(starts))]
    accuracy, robustness = np.average(each_sequence, 0, [len(each) for each in sequences])
    curve = supervised.compute_eao_curve(fragments, [1] * len(fragments), finished)

    runs = [(_regions(run), [0, *run.scores[1:]]) for run in score.runs["one-pass"]]
    thresholds = longterm.determine_thresholds([value for _, own in runs for value in own], 100)
    precision, recall = np.mean(
        [
            longterm.compute_tpr_curves(*run, sequence, thresholds)
            for run, sequence in zip(runs, sequences, strict=True)
        ],
        0,
    )
    eao = curve[scores.eao_range[0] : scores.eao_range[1] + 1].mean()
    return {
        "accuracy": accuracy,
        "robustness": robustness,
        "EAO": eao,
        "F-score": np.max(2 * precision * recall / (precision + recall)),
    }


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("evaluation", type=Path)
    options.add_argument("sequences", type=Path)
    arguments = options.parse_args()
    scores = score_study(arguments.evaluation)
    for name, score in scores.trackers.items():
        theirs = got10k_figures(scores, score) | vot_figures(scores, score, arguments.sequences)
        ours = {key: score.measures[key].value for key in theirs}
        show(
            name,
            ["measure", "lockon", "toolkit", "difference"],
            (
                [key, ours[key], float(value), f"{abs(ours[key] - value):.0e}"]
                for key, value in theirs.items()
            ),
        )
