"""torch's optimisers as a recipe sets them up: SGD for the papers, or Muon beside AdamW."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn, optim
from torch.overrides import TorchFunctionMode

from lockon.nn.layers import Weights
from lockon.training.recipe import Recipe

_MOMENTUM, _SECOND_MOMENT = 0.9, 0.99
_ADAM_RMS = 0.2
"""The typical size of Adam's update. Muon's is scaled to it, so that one rate serves both."""
_BUFFER = {"momentum": "momentum_buffer"}
_ADAM_STATE = {"momentum": "exp_avg", "second": "exp_avg_sq", "steps": "step"}
"""A checkpoint's name for each part of an optimiser's state, and torch's."""


class _KeepFloat32(TorchFunctionMode):
    """torch's Muon always works in bfloat16, which makes it 14 times slower on CPUs without it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is Tensor.bfloat16 else func(*args, **(kwargs or {}))


def _as_matrix(weight: Tensor) -> Tensor:
    """Give a row for each output channel. For a kernel with its channels last, this is a view."""
    return weight.movedim(1, -1).flatten(1)


class Optimiser:
    """Gives every parameter a rate of its own, and keeps its state under the parameters' names.

    Muon takes matrices only, so it is given views of the kernels. Vectors and depthwise kernels
    go to AdamW. The network's kernels are laid out with their channels last.
    """

    def __init__(self, network: nn.Module, recipe: Recipe, state: Weights) -> None:
        network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._weights, self._muon = dict(network.named_parameters()), recipe.optimiser == "muon"
        matrices, others = [], []
        for name, weight in self._weights.items():
            decays = not self._muon or (weight.ndim > 1 and not name.startswith("backbone."))
            group = {"name": name, "weight_decay": recipe.weight_decay if decays else 0.0}
            if self._muon and weight.ndim > 1 and min(weight.shape[:2]) >= 8:
                matrices.append(group | {"params": [_as_matrix(weight.detach())]})
            else:
                others.append(group | {"params": [weight]})
        self._optimisers: dict[optim.Optimizer, dict[str, str]] = {}
        if matrices:
            muon = optim.Muon(matrices, momentum=_MOMENTUM, adjust_lr_fn="match_rms_adamw")
            self._optimisers[muon] = _BUFFER
        if self._muon:
            self._optimisers[optim.AdamW(others, betas=(_MOMENTUM, _SECOND_MOMENT))] = _ADAM_STATE
        else:
            self._optimisers[optim.SGD(others, momentum=_MOMENTUM)] = _BUFFER
        self._load(state)

    @torch.no_grad()
    def set_rate(self, rate: float, share: Callable[[str], float]) -> None:
        """``share`` gives a parameter's share of the rate, by its name.

        Pretrained weights differ widely in scale, so under Muon each step is relative to it.
        Reading that waits for a GPU, so call this before it is given the step's work.
        """
        relative = {
            name: weight
            for name, weight in self._weights.items()
            if self._muon and name.startswith("backbone.") and weight.requires_grad
        }
        norms = [torch.linalg.vector_norm(weight) for weight in relative.values()]
        lengths = dict(zip(relative, torch.stack(norms).tolist(), strict=True)) if norms else {}
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                name = group["name"]
                group["lr"] = rate * share(name)
                if name in lengths:
                    group["lr"] *= lengths[name] / relative[name].numel() ** 0.5 / _ADAM_RMS

    @torch.no_grad()
    def step(self, bfloat16: bool) -> None:
        """Use up the gradients."""
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                weight, (tensor,) = self._weights[group["name"]], group["params"]
                if weight.grad is not None and tensor is not weight:
                    tensor.grad, weight.grad = _as_matrix(weight.grad), None
            with nullcontext() if bfloat16 else _KeepFloat32():
                optimiser.step()
            optimiser.zero_grad()

    @property
    def state(self) -> Weights:
        """A flat table for the checkpoint, whose tensors have the shapes of their parameters."""
        table = {}
        for optimiser, parts in self._optimisers.items():
            for group in optimiser.param_groups:
                name, (tensor,) = group["name"], group["params"]
                weight, kept = self._weights[name], optimiser.state.get(tensor)
                for part, key in parts.items() if kept else ():
                    value = optimiser.state[tensor][key]
                    if tensor is not weight:
                        value = value.reshape(weight.movedim(1, -1).shape).movedim(-1, 1)
                    table[f"{part}/{name}"] = value
        return table

    def _load(self, table: Weights) -> None:
        for optimiser, parts in self._optimisers.items():
            saved = optimiser.state_dict()
            for number, group in enumerate(optimiser.param_groups):
                name, (tensor,) = group["name"], group["params"]
                if f"momentum/{name}" in table:
                    kept = {key: table[f"{part}/{name}"] for part, key in parts.items()}
                    if tensor is not self._weights[name]:
                        kept = {key: _as_matrix(value) for key, value in kept.items()}
                    saved["state"][number] = kept
            optimiser.load_state_dict(saved)
