"""One step of learning. On a single GPU it is recorded as a CUDA graph and replayed."""

from collections.abc import Callable

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from lockon.nn.checkpoint import Network
from lockon.training.batches import Batch
from lockon.training.losses import Losses
from lockon.training.objective import Objective
from lockon.training.optimiser import Optimiser
from lockon.training.recipe import Stage

_MAX_GRADIENT_NORM = 5.0


class Learner:
    """Serves one stage of a recipe."""

    def __init__(
        self, network: Network, optimiser: Optimiser, stage: Stage, mixed_precision: bool
    ) -> None:
        self.network, self.optimiser, self.stage = network, optimiser, stage
        self.device, self.mixed_precision = next(network.parameters()).device, mixed_precision
        for name, weight in network.named_parameters():
            weight.requires_grad_(not name.startswith(stage.frozen))
        self.objective: nn.Module = Objective(network)
        self._step: Callable[..., Losses] = self._learn
        if distributed.is_initialized():
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=True)
        elif self.device.type == "cuda":
            self._step = _Replayed(self._learn)

    def __call__(self, batch: Batch, rate: float) -> Losses:
        """The losses before the step, their ``total``, and the length of the ``gradient``."""
        inputs = (each.to(self.device, non_blocking=True) for each in batch)
        return self._step(torch.full((), rate, device=self.device), *inputs)

    def _learn(self, rate: Tensor, *batch: Tensor) -> Losses:
        with torch.autocast(
            self.device.type, torch.bfloat16, self.mixed_precision, cache_enabled=False
        ):
            losses = self.objective(Batch(*batch), self.stage.outline_weight)
        losses["total"] = sum(losses.values())
        losses["total"].backward()
        losses["gradient"] = nn.utils.clip_grad_norm_(self.network.parameters(), _MAX_GRADIENT_NORM)
        self.optimiser.step(rate, self.stage.share)
        return {name: value.detach() for name, value in losses.items()}


class _Replayed:
    """A step is thousands of small kernels, which Python launches more slowly than they run.

    Each shape of input gets a graph. Its outputs hold until the next call.
    """

    def __init__(self, step: Callable[..., Losses]) -> None:
        self._step, self._stream = step, torch.cuda.Stream()
        self._memory = torch.cuda.graph_pool_handle()
        self._graphs: dict[object, tuple[torch.cuda.CUDAGraph, list[Tensor], Losses]] = {}

    def __call__(self, *inputs: Tensor) -> Losses:
        shapes = tuple(each.shape for each in inputs)
        if shapes in self._graphs:
            graph, places, outputs = self._graphs[shapes]
            for place, given in zip(places, inputs, strict=True):
                place.copy_(given)
            graph.replay()
            return outputs
        # The first step is a real one, which sets up libraries and state. Recording runs nothing.
        graph, places = torch.cuda.CUDAGraph(), [each.clone() for each in inputs]
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            first = self._step(*places)
        with torch.cuda.graph(graph, self._memory, self._stream, "thread_local"):
            self._graphs[shapes] = graph, places, self._step(*places)
        return first
