"""The weights that a run begins with."""

import logging

import torch

from lockon.nn.checkpoint import Network, adopt, build_network, load_start
from lockon.nn.networks import BoxNetwork
from lockon.nn.resnet import ResNet
from lockon.training.batches import Batches
from lockon.training.distil import distil
from lockon.training.recipe import Recipe

log = logging.getLogger(__name__)

_MEASURED_BATCHES = 4


def starting_network(recipe: Recipe, batches: Batches, device: torch.device) -> Network:
    torch.manual_seed(recipe.seed)
    start = load_start(recipe.start) if recipe.start else None
    if start and start.settings.network == recipe.model.network:
        return start.network().to(device)
    network = build_network(recipe.model.network).to(device)
    if isinstance(network, BoxNetwork):
        backbone = network.backbone
        if isinstance(backbone, ResNet) and backbone.modified:
            agreement = distil(
                backbone, lambda step: batches.at(step).templates.to(device), recipe.distil_steps
            )
            for stage, cosine in agreement.items():
                log.info("stage %d follows its teacher with a cosine of %.3f", stage, cosine)
        else:
            backbone.load_pretrained()
        patches = [batches.at(step).templates for step in range(_MEASURED_BATCHES)]
        network.measure(torch.cat(patches).to(device))
    if start:
        adopt(network, start.network().state_dict())
    return network
