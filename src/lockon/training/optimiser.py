"""The papers' SGD, and Muon (Jordan et al. 2024), which learns more from each of few steps."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lockon.nn.layers import Weights
from lockon.training.recipe import Recipe

_MOMENTUM, _SECOND_MOMENT = 0.9, 0.99
_NEWTON_SCHULZ = 3.4445, -4.7750, 2.0315
_ADAM_RMS = 0.2
"""The typical size of Adam's update. Muon's is scaled to it, so that one rate serves both."""


def orthogonalise(matrix: Tensor) -> Tensor:
    """Roughly U V^T of the matrix's singular value decomposition."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / (x.norm() + 1e-12)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if tall else x


class Optimiser:
    """Its state is a flat table of tensors, which a safetensors checkpoint can hold."""

    def __init__(self, network: nn.Module, recipe: Recipe, state: Weights) -> None:
        self.network, self.recipe = network, recipe
        device = next(network.parameters()).device
        self.state = {name: value.to(device) for name, value in state.items()}

    @torch.no_grad()
    def step(self, rate: float, share: Callable[[str], float]) -> None:
        """``share`` gives each parameter's share of the rate, by its name."""
        for name, weight in self.network.named_parameters():
            if weight.grad is None:
                continue
            pretrained, gradient = name.startswith("backbone."), weight.grad.contiguous()
            size = rate * share(name)
            momentum = self._kept(f"momentum/{name}", gradient)
            if self.recipe.optimiser == "sgd":
                update = momentum.mul_(_MOMENTUM).add_(gradient + self.recipe.weight_decay * weight)
            else:
                update = self._muon(name, gradient, momentum.lerp_(gradient, 1 - _MOMENTUM))
                if pretrained:  # their scales differ widely, so each moves by a share of its own
                    size *= float(weight.square().mean().sqrt()) / _ADAM_RMS
                elif weight.ndim > 1:
                    weight.mul_(1 - rate * self.recipe.weight_decay)
            weight.sub_(update, alpha=size)
            weight.grad = None

    def _muon(self, name: str, gradient: Tensor, momentum: Tensor) -> Tensor:
        """Matrices get an orthogonal update; vectors and depthwise kernels get Adam's."""
        if gradient.ndim > 1 and min(gradient.shape[:2]) >= 8:
            matrix = gradient.lerp(momentum, _MOMENTUM).flatten(1)
            return (orthogonalise(matrix) * (_ADAM_RMS * max(matrix.shape) ** 0.5)).reshape(
                gradient.shape
            )
        steps = self._kept(f"steps/{name}", gradient.new_zeros(())).add_(1)
        second = self._kept(f"second/{name}", gradient).lerp_(gradient.square(), 1 - _SECOND_MOMENT)
        return (
            momentum
            / (1 - _MOMENTUM**steps)
            / ((second / (1 - _SECOND_MOMENT**steps)).sqrt() + 1e-8)
        )

    def _kept(self, key: str, like: Tensor) -> Tensor:
        if key not in self.state:
            self.state[key] = torch.zeros_like(like)
        return self.state[key]
