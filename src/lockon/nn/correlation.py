"""Ways to compare a template with a search region. Maps are B x H x W x C throughout."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_CHANNELS = 32
_READINGS = 8
_MAX_SHARPNESS = 20.0


def unit(x: Tensor, heads: int) -> Tensor:
    """Each head's share of the channels scaled to length 1, so that products are cosines."""
    split = x.reshape(x.shape[0], -1, heads, int(x.shape[-1]) // heads)
    return (split / (split.square().sum(-1, keepdim=True) + 1e-6).sqrt()).reshape(x.shape)


def _by_head(x: Tensor, heads: int) -> Tensor:
    """Reshape a map to B x heads x positions x channels."""
    return x.reshape(x.shape[0], -1, heads, int(x.shape[-1]) // heads).transpose(1, 2)


def depthwise(search: Tensor, kernel: Tensor) -> Tensor:
    """Each template channel slid over the same search channel: B x H' x W' x C."""
    rows, columns = int(kernel.shape[1]), int(kernel.shape[2])
    height, width = search.shape[1] - rows + 1, search.shape[2] - columns + 1
    # A sum of shifts, because a convolution cannot take each sample's own kernel in ONNX.
    total = search.new_zeros(())
    for row in range(rows):
        for column in range(columns):
            shifted = search[:, row : row + height, column : column + width]
            total = total + shifted * kernel[:, row : row + 1, column : column + 1]
    return total / (rows * columns)


def pixel_to_global(search: Tensor, spatial: Tensor, channel: Tensor, stages: int) -> Tensor:
    """Liu et al. 2023, eq. 4 and 5, stage by stage: S1 = X Zs^T, S2 = S1 Zc / n_z.

    Zs and Zc are the same template features, unless channel attention has weighted Zs.
    The result has the search map's shape.
    """
    first = _by_head(search, stages) @ _by_head(spatial, stages).transpose(2, 3)
    second = first @ _by_head(channel, stages) / int(spatial.shape[1] * spatial.shape[2])
    return second.transpose(1, 2).reshape(search.shape)


class GuidedCorrelation(nn.Module):
    """Pixel-level correlation whose second product reads geometry instead of features.

    Each search cell is compared with each cell of two remembered views, the first and a recent
    one. Through those similarities it reads the views' guides (``lockon.tracking.guide``): how
    well it matches the target and the background, and where the box's sides then lie.
    """

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.heads = heads
        self.log_sharpness = nn.Parameter(torch.full((heads, 1, 1), math.log(10.0)))
        self.mix = nn.Linear(heads * (2 * _READINGS + HEAD_CHANNELS), width)

    def forward(
        self, search: Tensor, keys: Tensor, guide: Tensor, recent_keys: Tensor, recent_guide: Tensor
    ) -> Tensor:
        queries, first, recent = (_by_head(x, self.heads) for x in (search, keys, recent_keys))
        sharpness = self.log_sharpness.exp().clamp(max=_MAX_SHARPNESS)
        readings = []
        for view, values in ((first, guide), (recent, recent_guide)):
            # exp(20) is within bfloat16's range, but not float16's.
            affinity = (queries @ (view * sharpness).transpose(2, 3)).exp()
            read = (affinity @ values[:, None]).float()
            outside_inside = read[..., :2] + 1e-3
            readings += [
                read * (2 / outside_inside.sum(-1, keepdim=True)),
                outside_inside.log() * (4 / sharpness) - 3,
            ]
        inside = guide[:, None, None, :, 1]
        prototype = inside @ first * (HEAD_CHANNELS / 2 / (inside.sum(-1, keepdim=True) + 1e-3))
        joined = torch.cat([*readings, queries * prototype], -1).transpose(1, 2)
        return self.mix(
            joined.reshape(search.shape[0], search.shape[1], search.shape[2], self.mix.in_features)
        )


def plain(search: Tensor, kernel: Tensor) -> Tensor:
    """SiamFC's cross-correlation (Yuan et al. 2022, eq. 3), each search with its own kernel.

    Gives B x H' x W'. A convolution would pair every search with every kernel. So each kernel cell
    makes a map of its own, and a fixed convolution shifts those and adds them up.
    """
    rows, columns = int(kernel.shape[1]), int(kernel.shape[2])
    products = search.flatten(1, 2) @ kernel.flatten(1, 2).transpose(1, 2)
    maps = products.reshape(*search.shape[:3], rows * columns).permute(0, 3, 1, 2)
    shifts = torch.eye(rows * columns, device=search.device).view(1, -1, rows, columns)
    return functional.conv2d(maps, shifts)[:, 0]
