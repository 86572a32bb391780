"""The training loop: on one process or under torchrun, resumable at any checkpoint."""

import ctypes
import logging
import os
import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import torch
from torch import distributed
from torch.utils.tensorboard import SummaryWriter

from lockon.core.errors import LockonError
from lockon.core.files import claim, clear_leftovers
from lockon.datasets import Dataset
from lockon.nn.checkpoint import Checkpoint, start_folder
from lockon.nn.export import carry_notices, write_model
from lockon.training.batches import Batches, contact_sheet
from lockon.training.corpus import read_corpus
from lockon.training.finetune import Check, TrackingCheck, hold_back
from lockon.training.recipe import Recipe, check_mix
from lockon.training.run import Run, plan_fingerprint
from lockon.training.validation import success

log = logging.getLogger(__name__)

REJECTED, SNAPSHOTS = "rejected", "snapshots"
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


@contextmanager
def _joined(device: str) -> Iterator[tuple[torch.device, int, int]]:
    """Give this process's device, its rank, and the number of processes that torchrun started."""
    place = torch.device("cpu")
    if device == "cuda":
        if not has_gpu():
            raise LockonError("--device cuda was asked for, but torch sees no CUDA device")
        place = torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        torch.cuda.set_device(place)
        torch.backends.cudnn.benchmark = True  # a run has only a few shapes
    if "RANK" not in os.environ:
        yield place, 0, 1
        return
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        yield place, distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()


def has_gpu() -> bool:
    return torch.cuda.is_available()


def has_bfloat16(device: str) -> bool:
    """Tell whether the hardware computes in bfloat16. Where it is emulated, it is far slower."""
    if device == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def keep_freed_memory() -> None:
    """Stop glibc from giving large tensors back, as each step would pay for their pages anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def train(
    recipe: Recipe,
    data: list[Path],
    folder: Path,
    *,
    device: str = "cpu",
    mixed_precision: bool | None = None,
    workers: int = 0,
    validation: Dataset | None = None,
    on_step: Callable[[int, float], None] = lambda step, loss: None,
) -> bool:
    """Train into ``folder``, or go on from the checkpoint there. True in the leading process.

    ``validation`` is tracked now and then. ``on_step`` gets each step and its loss.
    """
    if validation and validation.layout in ("points", "got10k-test"):
        raise LockonError("validation needs sequences that are labelled with boxes")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with _joined(device) as (place, rank, processes), nullcontext() if rank else claim(folder):
        keep_freed_memory()
        reserved = validation.sequences if validation else ()
        corpus = read_corpus(data, reserved, recipe.staging.smallest)
        check_mix(recipe, [collection.name for collection in corpus.collections])
        plan = plan_fingerprint(recipe, corpus)
        check: Check | None = None
        finetuning = recipe.is_finetune()
        if finetuning and validation:
            check = TrackingCheck({sequence: len(sequence) for sequence in validation.sequences})
        elif finetuning:
            corpus, check = hold_back(corpus, recipe)
        if mixed_precision is None:
            mixed_precision = has_bfloat16(device)
        run = Run(Batches(corpus, recipe, rank, processes), plan, folder, place, mixed_precision)
        if rank:
            for _ in run.steps(workers):
                pass
            return False
        _lead(run, workers, validation, on_step)
        if check:
            _hand_over(run, check)
        return True


def write_result(recipe: Recipe, folder: Path) -> Path:
    """Make a finished run's folder a model. That of a rejected fine-tune is its start's."""
    checkpoint = Checkpoint.load(folder)
    rejected = recipe.start and checkpoint.progress.get("rejected")
    return write_model(checkpoint, folder, start_folder(str(recipe.start)) if rejected else None)


def _lead(
    run: Run, workers: int, validation: Dataset | None, on_step: Callable[[int, float], None]
) -> None:
    """Take the steps, and do what only one process should: save, validate and keep the curves."""
    recipe, folder = run.recipe, run.folder
    folder.mkdir(exist_ok=True)
    clear_leftovers(folder)
    if not run.step:
        contact_sheet([run.batches.at(0)]).save(folder / "pairs.jpg")
        if recipe.start:
            carry_notices(start_folder(recipe.start), folder)
    with SummaryWriter(str(folder / "curves"), purge_step=run.step + 1, flush_secs=20) as curves:

        def validate(dataset: Dataset) -> None:
            auc = success(run.checkpoint(), dataset)
            log.info("step %d: validation AUC %.3f", run.step, auc)
            curves.add_scalar("validation/auc", auc, run.step)

        if validation and recipe.start and not run.step:
            validate(validation)
        for figures in run.steps(workers):
            last = run.step == recipe.steps
            due = validation and (last or run.step % recipe.validate_every == 0)
            if recipe.snapshot_every and run.step % recipe.snapshot_every == 0:
                _save_apart(run.snapshot(), folder, folder / SNAPSHOTS / str(run.step))
            if last or due or run.step % recipe.save_every == 0:
                run.checkpoint().save(folder)
            if validation and due:
                validate(validation)
            for name, value in figures.items():
                curves.add_scalar(name, value, run.step)
            on_step(run.step, figures["loss/total"])
    if run.unreadable:
        log.warning("%d unreadable files or labels were left out", len(run.unreadable))


def _save_apart(checkpoint: Checkpoint, run: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    checkpoint.save(destination)
    carry_notices(run, destination)


def _hand_over(run: Run, check: Check) -> None:
    """Leave the trained weights as the folder's checkpoint, unless the start's are better."""
    if not run.verdict:
        trained = run.checkpoint()
        start = replace(trained, weights=run.starting_network().state_dict(), optimiser={})
        comparisons = check(start, trained)
        verdict, result = [str(comparison) for comparison in comparisons], trained
        if any(comparison.worse for comparison in comparisons):
            _save_apart(trained, run.folder, run.folder / REJECTED)
            result = start
            verdict.append(
                f"training made it worse, so the model keeps the weights of {run.recipe.start}; "
                f"the trained ones are in its folder {REJECTED}"
            )
        replace(
            result, progress=result.progress | {"verdict": verdict, "rejected": result is start}
        ).save(run.folder)
        run.verdict = verdict
    for line in run.verdict:
        log.warning("%s", line)
