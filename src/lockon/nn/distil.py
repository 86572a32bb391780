"""COCO-trained weights for the modified ResNet-50: convert what converts, and distil the rest."""

import logging

import torch
from torch import Tensor, nn
from torch.nn import functional

from lockon.nn.layers import NormedConv, normalise
from lockon.nn.network import Patches
from lockon.nn.resnet import NORM_GROUPS, Bottleneck, ModifiedBottleneck, ResNet

log = logging.getLogger(__name__)

_FITTING_BATCHES = 12
GAIN = 8.0
"""GELU is nearly ReLU on large values, so the student carries the teacher's maps this much
larger."""
_RIDGE, _RATE = 1e-3, 2e-3


def _rows(maps: Tensor) -> Tensor:
    return maps.flatten(2).transpose(1, 2).flatten(0, 1)


def _fit(conv: nn.Conv2d, inputs: Tensor, outputs: Tensor) -> None:
    """Least squares, from rows of inputs to rows of outputs."""
    centred = inputs - inputs.mean(0)
    gram = (centred.T @ centred).double()
    gram += _RIDGE * gram.diagonal().mean() * torch.eye(len(gram), device=gram.device)
    weight = torch.linalg.solve(gram, (centred.T @ outputs).double()).T.float()
    conv.load_state_dict(
        {
            "weight": weight.reshape(conv.weight.shape),
            "bias": outputs.mean(0) - weight @ inputs.mean(0),
        }
    )


def _fold(student: nn.Module, teacher: nn.Module) -> None:
    if isinstance(teacher, NormedConv) and teacher.bias is not None:
        student.load_state_dict(
            {"weight": teacher.weight * teacher.gain, "bias": teacher.bias * GAIN}
        )


def _convert(
    student: ModifiedBottleneck, teacher: Bottleneck, inputs: Tensor, wanted: Tensor
) -> None:
    """The first 1x1, the 3x3 and the shortcut carry over. The activation after the 3x3 is gone,
    so the last 1x1 is fitted anew, to the teacher's sum less the student's shortcut."""
    for name in ("conv1", "conv2", "shortcut"):
        _fold(getattr(student, name), getattr(teacher, name))
    assert student.conv2.bias is not None
    # A large offset that alternates in sign fixes each group's variance. Otherwise the norm
    # would rescale every picture differently, which the teacher's frozen norms never do.
    mixed = student.conv2(functional.gelu(student.conv1(inputs)))
    spread = mixed.std((0, 2, 3)).view(NORM_GROUPS, -1).mean(1, keepdim=True)
    signs = mixed.new_tensor([1.0, -1.0]).repeat(mixed.shape[1] // NORM_GROUPS // 2)
    student.conv2.bias += (3 * spread * signs).flatten() - mixed.mean((0, 2, 3))
    branch = student.branch(inputs)
    student.norm.bias.sub_(branch.mean((0, 2, 3)))  # the offset goes no further than the norm
    branch -= branch.mean((0, 2, 3), keepdim=True)
    summed = teacher.conv3(teacher.conv2(teacher.conv1(wanted).relu()).relu()) + teacher.shortcut(
        wanted
    )
    _fit(student.conv3, _rows(branch), _rows(GAIN * summed - student.shortcut(inputs)))


def _refine(student: nn.Module, inputs: Tensor, wanted: Tensor, steps: int, batch: int) -> None:
    groups = [
        {"params": [weight], "lr": _RATE * float(weight.square().mean().sqrt() + 1e-3)}
        for weight in student.parameters()
    ]
    optimiser = torch.optim.Adam(groups)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    with torch.enable_grad():
        for _ in range(steps):
            chosen = torch.randperm(len(inputs))[:batch]
            functional.mse_loss(student(inputs[chosen]), GAIN * wanted[chosen]).backward()
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()


def teacher_of(student: ResNet) -> ResNet:
    """Load the plain ResNet-50, with the student's strides and on its device."""
    teacher = ResNet(modified=False, dilated=student.dilated)
    teacher.load_pretrained()
    return teacher.to(next(student.parameters()).device)


@torch.no_grad()
def distil(student: ResNet, patches: Patches, steps: int) -> dict[int, float]:
    """Gives, by stage, the mean cosine between student's and teacher's centred maps on unseen
    patches."""
    images = normalise(torch.cat([patches(step) for step in range(_FITTING_BATCHES)]))
    teacher, unseen = teacher_of(student), normalise(patches(_FITTING_BATCHES))
    wanted, stem = teacher.stem(images), student.stem[0]
    assert isinstance(stem, nn.Conv2d)
    _fit(stem, _rows(functional.unfold(images, 4, padding=1, stride=4)), _rows(GAIN * wanted))
    _refine(student.stem, images, wanted, 10 * steps, len(unseen))
    inputs = student.stem(images)
    for student_stage, teacher_stage in zip(student.stages, teacher.stages, strict=True):
        entering = inputs
        for pupil, master in zip(student_stage.children(), teacher_stage.children(), strict=True):
            assert isinstance(pupil, ModifiedBottleneck) and isinstance(master, Bottleneck)
            _convert(pupil, master, inputs, wanted)
            inputs, wanted = pupil(inputs), master(wanted)
        _refine(student_stage, entering, wanted, steps, len(unseen))
        inputs = student_stage(entering)
    theirs = teacher(unseen)
    return {
        stage: float(
            functional.cosine_similarity(
                *(x - x.mean((0, 2, 3), True) for x in (maps, theirs[stage]))
            ).mean()
        )
        for stage, maps in student(unseen).items()
    }


class ModifiedResNet(ResNet):
    """No public weights fit it, so it starts by learning to follow the plain ResNet-50."""

    def __init__(self, dilated: bool) -> None:
        super().__init__(modified=True, dilated=dilated)

    def initialise(self, patches: Patches, distil_steps: int) -> None:
        for stage, cosine in distil(self, patches, distil_steps).items():
            log.info("stage %d follows its teacher with a cosine of %.3f", stage, cosine)
