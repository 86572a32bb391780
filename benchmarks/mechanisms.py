"""What each part of the tracking step adds: swift with one part off at a time.

On plain sequences it gives the success AUC, and on point-labelled clips held and wrong.
"""

import json
import shutil
import tempfile
from pathlib import Path

from common import parser, show

from lockon.evaluation.entrants import Entrant
from lockon.evaluation.runner import evaluate
from lockon.evaluation.scoring import score_study
from lockon.evaluation.study import Selection
from lockon.runtime.model import SETTINGS, locate, read_table

WITHOUT: dict[str, dict[str, dict[str, float]]] = {
    "nothing": {},
    "spots": {"guided": {"small_odds": 1e-6, "spot_odds": 1e-6}},
    "the vetoes": {"guided": {"veto": 1, "bystander_above": 2}},
    "colours": {"guided": {"strange_above": 99, "twin_below": 0, "strange_odds": 1}},
    "rivals": {"guided": {"rival_above": 2, "crossing_for": 0}},
    "the recent view": {"step": {"remember_above": 2, "remember_every": 10**9}},
    "turning": {"guided": {"turn_below": 0}},
    "the scan": {"step": {"scan_size": 0}},
    "the search after a jolt": {"step": {"jolt_from": 0}},
}
MEASURES = "success", "held", "wrong"


def variant(changes: dict[str, dict[str, float]], folder: Path) -> str:
    table = read_table("swift")
    for section, settings in changes.items():
        table[section] = table.get(section, {}) | settings
    shutil.copytree(locate("swift"), folder)
    (folder / SETTINGS).write_text(json.dumps(table))
    return str(folder)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--length", type=int, help="only this many frames of each sequence")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        entrants = [
            Entrant(name, "lockon", variant(changes, Path(scratch, str(number))))
            for number, (name, changes) in enumerate(WITHOUT.items())
        ]
        results = Path(scratch, "results")
        evaluate(Selection(str(arguments.dataset), length=arguments.length), entrants, results)
        scores = score_study(results).trackers
    given = [name for name in MEASURES if name in scores["nothing"].measures]
    rows = ([name, *(score.measures[m].value for m in given)] for name, score in scores.items())
    show("Mechanisms", ["without", *given], rows)


if __name__ == "__main__":
    main()
