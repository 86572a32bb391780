from dataclasses import replace

import pytest
import torch

from lockon import LockonError
from lockon.nn.families import build_network
from lockon.nn.resnet import ResNet
from lockon.training.batches import Batches
from lockon.training.corpus import read_corpus
from lockon.training.learner import Learner
from lockon.training.optimiser import Optimiser
from lockon.training.recipe import Stage, load_recipe


def learner(recipe):
    torch.manual_seed(0)
    network = build_network(recipe.model.network)
    stage = Stage(1, (1, 1), teacher_weight=100)
    return Learner(network, Optimiser(network, recipe, {}), stage, False)


def test_a_backbone_draws_near_its_teacher(data, monkeypatch):
    monkeypatch.setattr(ResNet, "load_pretrained", lambda network: None)  # random weights will do
    monkeypatch.setattr("lockon.nn.resnet._BLOCKS", (1, 1, 1, 1))
    recipe = load_recipe("pixcorr-modified")
    recipe = replace(recipe, batch=1, search_sizes=(127,), optimiser="sgd")
    learn, scenes = learner(recipe), Batches(read_corpus([data]), recipe).at(0)
    seen = [learn(scenes, 0.05)["teacher"] for _ in range(4)]
    assert 0 < seen[-1] < 0.9 * seen[0]


def test_a_network_without_a_teacher_is_refused():
    with pytest.raises(LockonError, match="teacher_weight goes with"):
        learner(load_recipe("siamfc-small"))
