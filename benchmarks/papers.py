"""The experiments behind docs/papers.md that `lockon reproduce` does not run."""

import json
import shutil
import tempfile
import time
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

import numpy as np
from common import parser, show

from lockon.core.geometry import Crop, cell_centres
from lockon.datasets import open_dataset
from lockon.evaluation.entrants import Entrant
from lockon.evaluation.runner import evaluate
from lockon.evaluation.scoring import score_study
from lockon.evaluation.statistics import difference, weighted
from lockon.evaluation.study import Selection
from lockon.evaluation.tables import interval
from lockon.nn.checkpoint import Checkpoint, build_network
from lockon.nn.export import export
from lockon.runtime.engine import Arrays
from lockon.runtime.model import SETTINGS, Model, locate
from lockon.tools.inspection import examine
from lockon.tracking.attention import (
    MAX_WEIGHT,
    channel_responses,
    peak_to_sidelobe,
    relative_weights,
)
from lockon.tracking.pyramid import open_gates
from lockon.training.recipe import load_recipe


def architectures() -> None:
    """The speed claims of Liu et al. 2023, on untrained networks at the paper's full size."""
    paper = load_recipe("pixcorr-paper").model
    networks = {
        "the paper's tracker": paper.network,
        "with the plain ResNet-50": replace(paper.network, backbone="resnet50"),
        "with one correlation per head": replace(paper.network, shared_correlation=False),
        "SiamCAR": load_recipe("siamcar").model.network,
    }
    searches, seconds = {}, dict.fromkeys(networks, float("inf"))
    for name, config in networks.items():
        network = build_network(config).eval()
        inputs = [{key: value.numpy() for key, value in network.example_inputs()[1].items()}]
        with tempfile.TemporaryDirectory() as folder:
            Checkpoint(
                replace(paper, network=config), network.state_dict(), {}, {"storage": "float32"}
            ).save(Path(folder))
            searches[name] = Model(export(Path(folder)), threads=1), inputs
            searches[name][0].search(inputs)
    for _ in range(5):
        for name, (model, inputs) in searches.items():
            began = time.perf_counter()
            model.search(inputs)
            seconds[name] = min(seconds[name], time.perf_counter() - began)
    base = seconds["the paper's tracker"]
    show(
        "One search, one thread",
        ["network", "ms", "times as long"],
        ([name, round(1000 * each), each / base] for name, each in seconds.items()),
    )


_LAYERS = {"conv3-5": [3, 4, 5], "conv5": [5]}
_MEASURES = "success", "precision", "accuracy", "robustness", "EAO"


def attention() -> None:
    """SiamFC with the channel attention of Yuan et al. 2022, on whole sequences."""
    options = parser(attention.__doc__)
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


_FRAMES = 16


@dataclass(frozen=True)
class Reading:
    layers: tuple[int, ...] = (3, 4, 5)
    radius: float = 2
    peak: Literal["target", "maximum"] = "target"
    divided: bool = True
    in_turn: bool = True
    both_branches: bool = True
    shuffled: bool = False

    def inputs(self, model: Model, template: np.ndarray, search: np.ndarray) -> Arrays:
        """Give the search graph's inputs, all but the patch, from the first frame's patches."""
        ones, rng = open_gates(model.settings.network), np.random.default_rng(0)
        gates = ones | {"gate5": np.float32(1)}

        def embed(patch: np.ndarray, given: Arrays) -> Arrays:
            return model.embed({"patch": patch} | {name: given[name] for name in ones})

        for layer in self.layers:
            name = "features" if layer == 5 else f"conv{layer}"
            maps = (embed(x, gates if self.in_turn else ones)[name] for x in (template, search))
            weights = relative_weights(*maps, self.radius, self.peak)
            weights = weights if self.divided else MAX_WEIGHT * weights / weights.max()
            gates[f"gate{layer}"] = (rng.permutation(weights) if self.shuffled else weights)[None]
        keys = embed(template, gates)["features"] * gates.pop("gate5")
        return (gates if self.both_branches else ones) | {"keys": keys}


READINGS = {
    "none": Reading(()),
    "conv3 to conv5": Reading(),
    "the same, not divided by their mean": Reading(divided=False),
    "the same, all from the unweighted network": Reading(in_turn=False),
    "the same, on the template's branch alone": Reading(both_branches=False),
    "the same, shuffled among the channels": Reading(shuffled=True),
    "conv3": Reading((3,)),
    "conv4": Reading((4,)),
    "conv5": Reading((5,)),
    "conv5, radius 4": Reading((5,), radius=4),
    "conv5, peak at the maximum": Reading((5,), peak="maximum"),
    "conv5, shuffled among the channels": Reading((5,), shuffled=True),
}


def readings() -> None:
    """Each reading of Yuan et al. 2022, and some controls, on single searches of SiamFC's.

    Each search is centred on the label, and is a hit if the response's maximum is within the box.
    So the tracking step's window, scales and threshold play no part.
    """
    options = parser(readings.__doc__)
    options.add_argument("model")
    arguments = options.parse_args()
    model, sequences = Model(arguments.model), open_dataset(arguments.dataset).sequences
    network, size = model.settings.network, model.settings.pyramid.search_size
    hits: dict[str, list[float]] = {name: [] for name in READINGS}
    for sequence in sequences:
        visible, searches = np.flatnonzero(sequence.visible), []
        chosen = visible[np.linspace(1, len(visible) - 1, _FRAMES).astype(int)]
        for number, frame in enumerate(islice(sequence.open().frames(), len(sequence))):
            if number == 0 or number in chosen:
                crop = Crop.around(sequence.box(number), network.template_size, size)
                searches.append(
                    (frame.picture.patch(crop)[None], crop.to_patch(sequence.box(number)))
                )
        (first, _), margin = searches.pop(0), (size - network.template_size) // 2
        template = np.ascontiguousarray(first[:, margin:-margin, margin:-margin])
        for name, reading in READINGS.items():
            inputs, inside = reading.inputs(model, template, first), []
            for patch, box in searches:
                response = model.search([inputs | {"patch": patch}])[0]["response"][0]
                row, column = np.unravel_index(response.argmax(), response.shape)
                x, y = cell_centres(len(response), network.stride, size)[[column, row]]
                inside.append(box.x <= x <= box.x + box.w and box.y <= y <= box.y + box.h)
            hits[name].append(float(np.mean(inside)))
    measures = {name: weighted(own) for name, own in hits.items()}
    videos = [sequence.video for sequence in sequences]
    rows = (
        [name, own.value, interval(difference(own, measures["none"], videos), "success")]
        for name, own in measures.items()
    )
    show(arguments.model, ["weights on", "hits", "change"], rows)


_LATER = 50


def channels() -> None:
    """What SiamFC's peak-to-sidelobe weights do on the first frame, and whether that lasts."""
    options = parser(channels.__doc__)
    options.add_argument("excited", help="a model trained with the siamfc-se recipe")
    arguments = options.parse_args()
    model, excited, rows, gates, weights = Model("siamfc"), Model(arguments.excited), [], [], []
    network = model.settings.network
    for sequence in open_dataset(arguments.dataset).sequences:
        first, later = (sequence.open().frame(n).picture for n in (0, _LATER))
        seen = examine(model, first, sequence.box(0))
        patches = (
            picture.patch(Crop.around(sequence.box(n), network.template_size, size))
            for picture, n, size in (
                (first, 0, network.template_size),
                (later, _LATER, model.settings.pyramid.search_size),
            )
        )
        responses = channel_responses(
            *(
                model.embed({"patch": each[None]} | open_gates(network))["features"][0].transpose(
                    2, 0, 1
                )
                for each in patches
            )
        )
        sums = [
            each
            for own in (seen.responses, responses)
            for each in (own.sum(0), np.tensordot(seen.weights, own, 1))
        ]
        rows.append(
            [
                *peak_to_sidelobe(np.array(sums)),
                np.corrcoef(sums[2].ravel(), sums[3].ravel())[0, 1],
                np.corrcoef(seen.ratios, peak_to_sidelobe(responses))[0, 1],
            ]
        )
        weights.append(seen.weights)
        gates.append(examine(excited, first, sequence.box(0)).excitation)
    names = [
        "PSR, first frame",
        "weighted",
        f"PSR, frame {_LATER}",
        "weighted",
        "correlation of those two maps",
        "correlation of first and later ratios",
    ]
    show("The summed response", names, [np.mean(rows, 0).tolist()])
    spreads = {"ratios": np.array(weights), "squeeze-and-excitation": np.array(gates)}
    show(
        "Weights",
        ["from", "5%", "95%", "spread over mean"],
        (
            [name, *np.percentile(own, [5, 95]).tolist(), float(own.std() / own.mean())]
            for name, own in spreads.items()
        ),
    )
