"""Each reading of Yuan et al. 2022, and some controls, on single searches of SiamFC's.

Each search is centred on the label, and is a hit if the response's maximum is within the box. So
the tracking step's window, scales and threshold play no part.
"""

from dataclasses import dataclass
from itertools import islice
from typing import Literal

import numpy as np
from common import parser, show

from lockon.core.geometry import Crop, cell_centres
from lockon.datasets import open_dataset
from lockon.evaluation.statistics import difference, weighted
from lockon.evaluation.tables import interval
from lockon.runtime.engine import Arrays
from lockon.runtime.model import Model
from lockon.tracking.attention import MAX_WEIGHT, relative_weights
from lockon.tracking.pyramid import open_gates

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


def main() -> None:
    options = parser(__doc__)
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


if __name__ == "__main__":
    main()
