"""From a checkpoint to a model folder."""

from dataclasses import replace
from pathlib import Path

import torch

from lockon.core.errors import LockonError
from lockon.core.files import write_text
from lockon.nn.checkpoint import CHECKPOINT, Checkpoint
from lockon.nn.families import build_network
from lockon.nn.storage import quantise, share_weights, write_folder
from lockon.runtime.devices import INTEGER_SEARCH
from lockon.runtime.model import SEARCH, SETTINGS, TEMPLATE, WEIGHTS

_NOTICES = "NOTICE", "LICENSE-BACKBONE"


def carry_notices(source: Path, destination: Path) -> None:
    """Copy a model's licence files to one that is made from it, as their terms ask."""
    for name in _NOTICES:
        if (source / name).is_file():
            write_text(destination / name, (source / name).read_text("utf-8"))


def _graph_files(checkpoint: Checkpoint) -> dict[str, bytes]:
    # These take seconds to import.
    from lockon.nn.integers import in_integers
    from lockon.nn.tracing import trace

    with torch.random.fork_rng(devices=[]):
        graphs = dict(zip((TEMPLATE, SEARCH), trace(checkpoint.network()), strict=True))
    network = checkpoint.settings.network
    if network.backbone == "mobilenet" and network.correlation == "guided":
        graphs[INTEGER_SEARCH] = in_integers(graphs[SEARCH])
    if checkpoint.progress["storage"] == "int8":
        quantise(graphs[TEMPLATE].graph)
        quantise(graphs[SEARCH].graph)
    weights = share_weights(list(graphs.values()))
    return {WEIGHTS: weights} | {name: graph.SerializeToString() for name, graph in graphs.items()}


def write_model(checkpoint: Checkpoint, folder: Path, same_as: Path | None = None) -> Path:
    """Write the files that tracking needs.

    ``same_as`` is a model folder with the same weights. Its graphs are copied, so that the two
    track alike to the last digit.
    """
    if same_as and (same_as / SETTINGS).exists():
        files = {
            path.name: path.read_bytes() for path in [same_as / WEIGHTS, *same_as.glob("*.onnx")]
        }
    else:
        files = _graph_files(checkpoint)
    (folder / INTEGER_SEARCH).unlink(missing_ok=True)  # it may point into other weights
    write_folder(folder, files, checkpoint.settings)
    return folder


def _slim(checkpoint: Checkpoint) -> Checkpoint:
    """Keep enough to fine-tune from. A large model leaves out the weights that are still public."""
    weights = checkpoint.weights
    if checkpoint.progress["storage"] == "int8":
        network = build_network(checkpoint.settings.network)
        network.load_pretrained()
        public = network.state_dict()
        weights = {
            name: value
            for name, value in weights.items()
            if not (name.startswith("backbone.") and torch.allclose(value, public[name]))
        }
    progress = {key: checkpoint.progress[key] for key in ("step", "seconds", "storage")}
    return replace(
        checkpoint, weights=weights, optimiser={}, progress=progress | {"fingerprint": None}
    )


def export(run: Path, destination: Path | None = None) -> Path:
    """Write the model beside the run's checkpoint or, ready to hand on, into ``destination``."""
    checkpoint, folder = Checkpoint.load(run), destination or run
    apart = folder.resolve() != run.resolve()
    if apart and any((folder / name).exists() for name in (CHECKPOINT, SETTINGS)):
        raise LockonError(f"{folder} holds a model already: choose another folder")
    write_model(checkpoint, folder)
    if apart:
        _slim(checkpoint).save(folder, rounded=checkpoint.progress["storage"] == "int8")
        carry_notices(run, folder)
    return folder
