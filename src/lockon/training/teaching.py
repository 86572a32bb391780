"""Distilling while training: a frozen, stronger network's maps add a loss to a network's own."""

import torch
from torch import Tensor, nn

from lockon.core.errors import LockonError
from lockon.nn.dino import Dino
from lockon.nn.distil import GAIN, teacher_of
from lockon.nn.families.box import BoxNetwork
from lockon.nn.layers import normalise
from lockon.nn.network import VIEWS, Batch, Maps, Network, Tensors
from lockon.nn.resnet import ResNet

_DINO_STAGE, _RIDGE = 6, 1e-3


class Taught(nn.Module):
    """A ResNet-50 learns from the published, plain one, and MobileNet from DINOv2."""

    def __init__(self, network: Network, weight: float) -> None:
        super().__init__()
        config = network.config
        if isinstance(network, BoxNetwork) and isinstance(network.backbone, ResNet):
            self.teacher: nn.Module = teacher_of(network.backbone)
        elif isinstance(network, BoxNetwork) and (config.backbone, config.stride) == (
            "mobilenet",
            16,
        ):
            self.teacher = dino = Dino()
            dino.load_pretrained()
        else:
            raise LockonError(
                "teacher_weight goes with a ResNet-50, or with mobilenet at stride 16"
            )
        self.network, self.weight, device = network, weight, next(network.parameters()).device
        self.teacher.requires_grad_(False).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, batch: Batch, outline_weight: float, maps: Maps | None) -> Tensors:
        maps = maps or self.network.backbone_maps(batch)
        # A scene's views are much alike, so one of them is enough.
        wanted = self.teacher(normalise(batch.searches[::VIEWS]))
        own = [stage[::VIEWS].to(batch.boxes.device) for stage in maps[1]]
        if isinstance(self.teacher, Dino):
            error = _unexplained(self.network.reduce(own), wanted[_DINO_STAGE].permute(0, 2, 3, 1))
        else:
            gain = GAIN if self.network.config.backbone == "resnet50-modified" else 1
            pairs = zip(own, self.network.config.stages, strict=True)
            error = torch.stack([_missed(x, gain * wanted[stage]) for x, stage in pairs]).mean()
        return self.network(batch, outline_weight, maps) | {"teacher": self.weight * error}


def _missed(own: Tensor, wanted: Tensor) -> Tensor:
    """The share of the teacher's variance that is missed, with loud channels counting for less."""
    variance = wanted.float().var((0, 2, 3))
    weights = 1 / (variance + variance.mean())
    missed = (own - wanted).float().square().mean((0, 2, 3))
    return (missed * weights).sum() / (variance * weights).sum()


def _unexplained(own: Tensor, wanted: Tensor) -> Tensor:
    """The share of the teacher's variance that no linear map of a network's own maps gives.

    The map is fitted to each batch, so there are no further weights to train or to store. That
    needs many more cells than channels: a batch of 32 scenes or more.
    """
    with torch.autocast(own.device.type, enabled=False):
        inputs, outputs = _details(own), _details(wanted)
        with torch.no_grad():
            gram = inputs.T @ inputs
            gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
            fit, _ = torch.linalg.solve_ex(gram, inputs.T @ outputs)
        return (inputs @ fit - outputs).square().mean() / outputs.square().mean()


def _details(maps: Tensor) -> Tensor:
    """Give a row for each cell of B x H x W x C, less what its picture and its place explain."""
    within = maps.float() - maps.float().mean((1, 2), keepdim=True)
    return (within - within.mean(0)).flatten(0, 2)
