"""A network run on a batch, as far as its losses."""

import torch
from torch import Tensor, nn

from lockon.nn import correlation
from lockon.nn.checkpoint import Network
from lockon.nn.networks import BoxNetwork, GuidedNetwork
from lockon.nn.siamfc import SiamFC
from lockon.tracking.guide import middle
from lockon.training import losses
from lockon.training.batches import Batch
from lockon.training.scenes import VIEWS

Maps = list[list[Tensor]]
"""The backbone's stages: of the templates, and of the searches."""


def backbone_maps(network: BoxNetwork, batch: Batch) -> Maps:
    """Guided networks see each template mirrored too, as they do in tracking."""
    templates = batch.templates
    if isinstance(network, GuidedNetwork):
        templates = torch.cat([templates, templates.flip(2)])
    return [network.stages(templates), network.stages(batch.searches)]


class Objective(nn.Module):
    """One module, so that DistributedDataParallel sees the whole step."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Batch, outline_weight: float, maps: Maps | None) -> losses.Losses:
        network, stride, size = self.network, self.network.config.stride, batch.searches.shape[1]
        patches = batch.templates, batch.searches

        def truth(scores: Tensor) -> tuple[Tensor, Tensor]:
            return losses.true_sides(batch.boxes, scores.shape[1], stride, size)

        if isinstance(network, SiamFC):
            kernels, searches = (network.layers(each)["conv5"] for each in patches)
            pairs = zip(searches.split(VIEWS), kernels.split(1), strict=True)
            logits = network.logits(torch.cat([correlation.plain(*pair) for pair in pairs])).float()
            return losses.siamfc_losses(logits, *truth(logits))

        template, reduced = (
            network.reduce([x.to(batch.boxes.device).float() for x in each])
            for each in maps or backbone_maps(network, batch)
        )
        keys = network.features(template).repeat_interleave(VIEWS, 0)
        features = network.features(reduced)
        if not isinstance(network, GuidedNetwork):
            prediction = network(reduced, features, middle(keys), middle(keys))
            return losses.car_losses(prediction, *truth(prediction.logits))

        def other(views: Tensor) -> Tensor:
            return views.unflatten(0, (-1, VIEWS)).flip(1).flatten(0, 1)

        first = torch.cat(keys.chunk(2), 1), batch.template_guides.repeat_interleave(VIEWS, 0)
        recent = other(features), other(batch.remembered_guides)
        prediction = network(reduced, features, *first, *recent)
        sides, present = truth(prediction.logits)
        found = losses.quality_losses(prediction, sides, present, stride)
        if outline_weight:
            outline = losses.outline_losses(prediction, sides, present, batch.masks, stride)
            found |= {name: outline_weight * value for name, value in outline.items()}
        return found
