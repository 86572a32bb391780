"""SiamFC with the channel attention of Yuan et al. 2022, on whole sequences."""

import json
import shutil
import tempfile
from pathlib import Path

from common import parser, show

from lockon.evaluation.entrants import Entrant
from lockon.evaluation.runner import evaluate
from lockon.evaluation.scoring import score_study
from lockon.evaluation.study import Selection
from lockon.evaluation.tables import interval
from lockon.runtime.model import SETTINGS, locate

_LAYERS = {"conv3-5": [3, 4, 5], "conv5": [5]}
_MEASURES = "success", "precision", "accuracy", "robustness", "EAO"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("model")
    options.add_argument("--device", default="cpu")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        entrants = [Entrant.parse(f"off={arguments.model}-attention")]
        for name, layers in _LAYERS.items():
            folder = Path(shutil.copytree(locate(arguments.model), Path(scratch, name)))
            table = json.loads((folder / SETTINGS).read_bytes())
            table["attention"]["layers"] = layers
            (folder / SETTINGS).write_text(json.dumps(table))
            entrants.append(Entrant.parse(f"{name}={folder}+attention"))
        selection, results = Selection(str(arguments.dataset)), Path(scratch, "out")
        evaluate(selection, entrants, results, ("one-pass", "reset"), device=arguments.device)
        scores = score_study(results)
    plain = ["off", *(scores.trackers["off"].measures[each].value for each in _MEASURES)]
    changes = (
        [name, *(interval(scores.difference(name, "off", each), each) for each in _MEASURES)]
        for name in _LAYERS
    )
    show(arguments.model, ["attention", *_MEASURES], [plain, *changes])


if __name__ == "__main__":
    main()
