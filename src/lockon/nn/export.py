"""From a checkpoint to a model folder."""

import io
import json
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from lockon.errors import LockonError
from lockon.files import replacing, write_text
from lockon.nn import correlation, storage
from lockon.nn.checkpoint import CHECKPOINT, Checkpoint, Network
from lockon.nn.networks import GuidedNetwork
from lockon.nn.siamfc import SiamFC
from lockon.runtime.model import SEARCH, SETTINGS, TEMPLATE, WEIGHTS
from lockon.tracking.guide import GUIDE_CHANNELS, middle

Tensors = dict[str, Tensor]


def template_graph(network: Network, inputs: Tensors) -> Tensors:
    """The features to correlate and, for inspection, the layers before them."""
    if isinstance(network, SiamFC):
        layers = network.layers(inputs["patch"], inputs["gate3"], inputs["gate4"])
        return {"features" if name == "conv5" else name: maps for name, maps in layers.items()}
    stages = network.stages(inputs["patch"])
    layers = {
        f"stage{n}": maps.permute(0, 2, 3, 1)
        for n, maps in zip(network.config.stages, stages, strict=True)
    }
    return layers | {"features": network.features(network.reduce(stages))}


def search_graph(network: Network, inputs: Tensors) -> Tensors:
    if isinstance(network, SiamFC):
        features = network.layers(inputs["patch"], inputs["gate3"], inputs["gate4"])["conv5"]
        return {"response": network.logits(correlation.plain(features, inputs["keys"]))}
    reduced = network.reduce(network.stages(inputs["patch"]))
    features = network.features(reduced)
    if isinstance(network, GuidedNetwork):
        views = [inputs[name] for name in ("keys", "guide", "recent_keys", "recent_guide")]
    else:
        views = [inputs["keys"], inputs.get("values", inputs["keys"])]
    prediction = network(reduced, features, *views)
    outputs = {"score": prediction.score, "sides": prediction.sides, "features": features}
    return (
        outputs if prediction.attention is None else outputs | {"attention": prediction.attention}
    )


def example_inputs(network: Network) -> tuple[Tensors, Tensors]:
    """Random inputs of the right shapes, for the template graph and the search graph."""
    config = network.config
    template, search = (
        {"patch": torch.randint(256, (1, size, size, 3), dtype=torch.uint8)}
        for size in (config.template_size, config.search_size)
    )
    if isinstance(network, SiamFC):
        gates = {f"gate{n}": torch.rand(1, config.reduced[n - 1]) for n in (3, 4)}
        template, search = template | gates, search | gates
    with torch.no_grad():
        keys = template_graph(network, template)["features"]
        if isinstance(network, GuidedNetwork):
            two_poses, recent = (
                torch.cat([keys, keys], 1),
                template_graph(network, search)["features"],
            )
            for prefix, view in (("", two_poses), ("recent_", recent)):
                search[f"{prefix}keys"] = view
                search[f"{prefix}guide"] = torch.rand(
                    1, view.shape[1] * view.shape[2], GUIDE_CHANNELS
                )
        else:
            search["keys"] = keys if isinstance(network, SiamFC) else middle(keys)
    if config.correlation == "pixel":
        search["values"] = search["keys"].clone()
    return template, search


class _Traceable(nn.Module):
    def __init__(
        self, network: Network, graph: Callable[[Network, Tensors], Tensors], names: list[str]
    ) -> None:
        super().__init__()
        self.network, self.graph, self.names = network, graph, names

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.graph(self.network, dict(zip(self.names, inputs, strict=True))).values())


def _trace(
    network: Network, graph: Callable[[Network, Tensors], Tensors], inputs: Tensors, fold: bool
) -> onnx.ModelProto:
    axes = {name: {0: "batch"} for name in inputs}
    axes["patch"] |= {1: "size", 2: "size"}
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Traceable(network, graph, list(inputs)).eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(graph(network, inputs)),
            dynamic_axes=axes,
            opset_version=17,
            do_constant_folding=fold,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def _slim(checkpoint: Checkpoint, folder: Path) -> Checkpoint:
    """Enough to fine-tune from, without the weights that the folder's graphs hold as int8."""
    elsewhere = storage.quantised_weights(folder)
    weights = {name: value for name, value in checkpoint.weights.items() if name not in elsewhere}
    progress = {key: checkpoint.progress[key] for key in ("step", "seconds", "storage")}
    progress |= {"fingerprint": None, "in_graph": bool(elsewhere)}
    return replace(checkpoint, weights=weights, optimiser={}, progress=progress)


def export(run: Path, destination: Path | None = None) -> Path:
    """Write the model beside the run's checkpoint or, ready to hand on, into ``destination``."""
    checkpoint, folder = Checkpoint.load(run), destination or run
    apart = folder.resolve() != run.resolve()
    if apart and (folder / CHECKPOINT).exists():
        raise LockonError(f"{folder} holds a model already: choose another folder")
    with torch.random.fork_rng(devices=[]):
        network = checkpoint.network()
        inputs = example_inputs(network)
    # Unfolded, the weights keep their names and shapes, so a checkpoint can be read back from them.
    small = checkpoint.progress["storage"] == "int8"
    pairs = zip((template_graph, search_graph), inputs, strict=True)
    graphs = [_trace(network, *pair, fold=not small) for pair in pairs]
    if small:
        for model in graphs:
            storage.quantise(model.graph)
    files = {
        WEIGHTS: storage.share(graphs),
        TEMPLATE: graphs[0].SerializeToString(),
        SEARCH: graphs[1].SerializeToString(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    write_text(folder / SETTINGS, json.dumps(asdict(checkpoint.settings), indent=1) + "\n")
    if apart:
        _slim(checkpoint, folder).save(folder)
    return folder
