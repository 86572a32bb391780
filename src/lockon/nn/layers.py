"""Pieces that the backbones share."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from lockon.nn.depthwise import depthwise
from lockon.nn.network import Patches
from lockon.runtime import published

Weights = dict[str, Tensor]
_BATCH_NORM_EPSILON = 1e-5


def download(repository: str, revision: str) -> Weights:
    """Get a public backbone's weights from huggingface.co or its local cache."""
    return load_file(published.download(repository, revision))


def convolve(conv: nn.Conv2d, x: Tensor, weight: Tensor, relu: bool = False) -> Tensor:
    """Apply a convolution with another weight, and a ReLU if asked.

    For training in bfloat16 on a CPU, each kind of convolution goes the quickest way there.
    """
    settings: tuple = conv.stride, conv.padding, conv.dilation, conv.groups
    tuned = conv.training and torch.is_autocast_enabled("cpu")
    if tuned and conv.kernel_size == conv.stride == (1, 1) and conv.groups == 1:
        y = functional.linear(x.permute(0, 2, 3, 1), weight.flatten(1), conv.bias)
        return (y.relu() if relu else y).permute(0, 3, 1, 2)
    if tuned and conv.groups == conv.in_channels and conv.dilation == (1, 1):
        y = depthwise(x, weight, conv.bias, conv.stride[0])
    elif tuned and conv.groups > 1 and weight.requires_grad:
        with torch.autocast("cpu", enabled=False):
            y = functional.conv2d(x.float(), weight, conv.bias, *settings)
    else:
        y = functional.conv2d(x, weight, conv.bias, *settings)
    return y.relu_() if relu else y


class NormedConv(nn.Conv2d):
    """A convolution with a frozen batch norm.

    The norm's gain stays apart from the weight, so that fine-tuning sees weights of the
    scale they were trained at. Export folds the two together.
    """

    gain: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int,
        stride: int = 1,
        dilation: int = 1,
        groups: int = 1,
    ) -> None:
        super().__init__(
            inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, groups
        )
        self.register_buffer("gain", torch.ones(outputs, 1, 1, 1))

    def forward(self, x: Tensor, relu: bool = False) -> Tensor:
        return convolve(self, x, self.weight * self.gain, relu)

    def adopt(self, weights: Weights, conv: str, norm: str) -> None:
        gain = (
            weights[f"{norm}.weight"]
            / (weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON).sqrt()
        )
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        self.load_state_dict(
            {"weight": weights[f"{conv}.weight"], "gain": gain.view(-1, 1, 1, 1), "bias": bias}
        )


def normalise(patches: Tensor) -> Tensor:
    """Turn B x H x W x 3 bytes into B x 3 x H x W floats, on ImageNet's scale."""
    spread, mean = (
        torch.tensor(levels).view(1, 3, 1, 1).to(patches.device, non_blocking=True)
        for levels in ([58.395, 57.12, 57.375], [123.675, 116.28, 103.53])
    )
    if not torch.compiler.is_exporting():
        # Over whole rows, the arithmetic is vectorised. Over three channels it is not.
        row = 1, 3, 1, patches.shape[2]
        mean, spread = (
            part.expand(row).contiguous(memory_format=torch.channels_last)
            for part in (mean, spread)
        )
        return patches.permute(0, 3, 1, 2).float().sub_(mean).mul_(1 / spread)
    return (patches.permute(0, 3, 1, 2).float() - mean) * (1 / spread)


class Backbone(nn.Module):
    """Gives one map per stage. ``channels`` and ``strides`` are by stage number."""

    channels: dict[int, int]
    strides: dict[int, int]

    def forward(self, x: Tensor) -> dict[int, Tensor]:
        raise NotImplementedError

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def initialise(self, patches: Patches, distil_steps: int) -> None:
        """Set the weights that a first run starts with."""
        self.load_pretrained()
