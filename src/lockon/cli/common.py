"""What the commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Annotated

from typer import Option

from lockon.core.errors import missing_extra
from lockon.core.words import counted as counted

MODELS = "swift, steady, pixcorr, siamfc, siamfcca, or a folder from `lockon train`."
ModelName = Annotated[str, Option("--model", help=MODELS)]
Threads = Annotated[
    int | None, Option(help="For the network. Default: chosen from the model and the CPUs.")
]
Device = Annotated[str, Option(help="cpu, cuda, cpu:float32, cpu:openvino or cpu:bfloat16.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace outputs that exist.")]
Fps = Annotated[
    float | None,
    Option(help="The rate at which the frames were captured. Default: the source's, or 30."),
]
Workers = Annotated[int | None, Option(help="Local processes. Default: one for each CPU.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")]

_EXTRAS = {
    "train": ("torch", "safetensors", "onnx", "onnxscript", "huggingface_hub", "tensorboard"),
    "studio": ("fastapi", "uvicorn"),
    "trax": ("trax",),
}


def require(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise missing_extra(extra, purpose)


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def progress_bar(label: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Give a function that takes ``advance``, ``completed``, ``total`` or ``description``."""
    if not sys.stderr.isatty():
        yield lambda **changes: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda **changes: bar.update(task, **changes)
