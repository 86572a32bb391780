"""From the published weights to a model folder of the family "sam"."""

import io
import warnings
from fnmatch import fnmatchcase
from pathlib import Path

import onnx
import torch

from lockon.nn.integers import with_float_products, with_integer_products
from lockon.nn.sam.graphs import PARTS, Part
from lockon.nn.sam.pieces import without_published
from lockon.nn.sam.reference import REPOSITORY, REVISION, load_reference
from lockon.nn.storage import quantise, share_weights, write_folder
from lockon.runtime.devices import float_twin
from lockon.tracking.sam.network import graph_file
from lockon.tracking.sam.settings import SamSettings


def trace(part: Part) -> onnx.ModelProto:
    """Make a part's graph, in floats."""
    inputs, file = part.example(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            part.eval(),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(part.outputs),
            dynamic_axes={name: {0: f"{name}_length"} for name in part.varying},
            opset_version=17,
            dynamo=False,
        )
    return onnx.load_from_string(file.getvalue())


def in_integers(graph: onnx.ModelProto, part: Part) -> onnx.ModelProto:
    """Turn the products with weights into integer ones, but for those that the part keeps."""
    if "*" in part.in_floats:
        return graph
    # The quantiser first makes a MatMul of each Gemm, and adds that to its name.
    names = [node.name + suffix for node in graph.graph.node for suffix in ("", "_MatMul")]
    kept = [name for name in names if any(fnmatchcase(name, like) for like in part.in_floats)]
    return with_integer_products(graph, kept)


def float_graphs(graphs: dict[str, onnx.ModelProto]) -> dict[str, onnx.ModelProto]:
    """Give a twin in floats, under its own name, of each graph that has integer products."""
    return {
        float_twin(Path(name)).name: with_float_products(graph)
        for name, graph in graphs.items()
        if any(node.op_type == "MatMulInteger" for node in graph.graph.node)
    }


def export(folder: Path, settings: SamSettings) -> None:
    """Write each part's graph for each window, how to make their weights, and the settings."""
    graphs = {}
    for size in settings.window.sizes:
        reference = load_reference(size)
        for name, kind in PARTS.items():
            part = kind(reference)
            graph = in_integers(trace(part), part)
            quantise(graph.graph)
            del graph.graph.value_info[:]
            graphs[graph_file(name, size)] = graph
    weights = share_weights(list(graphs.values()))
    files = without_published(weights, list(graphs.values()), REPOSITORY, REVISION)
    graphs |= float_graphs(graphs)
    files |= {name: graph.SerializeToString() for name, graph in graphs.items()}
    write_folder(folder, files, settings)
