"""The settings that travel with a model's weights."""

from dataclasses import dataclass, field
from typing import Any, Literal

from lockon.core.errors import LockonError

FORMAT = 1
_FAMILIES = {"guided": "guided", "pixel": "pixcorr", "depthwise": "pixcorr", "plain": "siamfc"}
"""The family that each kind of correlation belongs to."""


@dataclass(frozen=True)
class NetworkConfig:
    """What a network is made of. Every model is one of these."""

    backbone: Literal["mobilenet", "mobilenet+dino", "resnet50", "resnet50-modified", "alexnet"]
    stages: tuple[int, ...] = (3, 4, 5)
    correlation: Literal["guided", "pixel", "depthwise", "plain"] = "pixel"
    template_size: int = 127
    search_size: int = 255
    stride: int = 8
    """Of the score map. Stages at other strides are resampled to it."""
    dilated: bool = True
    """ResNet only: stride 1 with dilation in the last two stages."""
    reduced: tuple[int, ...] = (256, 256, 256)
    """Each stage's channels after its group convolution. For AlexNet, each layer's channels."""
    groups: int = 8
    heads: int = 4
    """Guided correlation only."""
    shared_correlation: bool = True
    mca: bool = False
    gsa: bool = False
    squeeze_excite: bool = False
    """AlexNet only."""
    width: int = 256
    depth: int = 4


@dataclass(frozen=True)
class StepSettings:
    """The tracking step of the models that regress a box. The defaults are swift's.

    Scores here are the network's own, before calibration. Distances are in target sizes, half
    of ``Box.context``. A size of 0 switches its search off.
    """

    search_size: int = 176
    tight_size: int = 128
    """In place of ``search_size`` while the target is well held and moves as expected."""
    tight_within: float = 0.35
    """How far from where it was expected a target may be for that."""
    doubt_below: float = 0.85
    """Of the target's usual score. In doubt, or off the expected place, the camera is checked."""
    jolt_from: float = 0.5
    """If the camera has jolted this far, there is a second search where that put the target."""
    turns: tuple[int, ...] = (1, 3, 2)
    """Quarter turns of the first view. While it is lost they take turns, at no extra search."""
    usual_rate: float = 0.1
    scan_size: int = 448
    """The largest tile of the scan. A frame's budget may allow less."""
    scan_zoom: float = 0.8
    """The scan sees the frame this much smaller than other searches do, to cover more of it."""
    scan_after: int = 1
    """Lost frames before the whole frame is scanned."""
    window: float = 0.5
    """The share of a score that depends on the distance from where the target is expected."""
    window_spread: float = 0.8
    size_penalty: float = 0.2
    size_rate: float = 0.7
    shape_pull: float = 0.1
    """Towards the first box's aspect ratio, which keeps errors of shape from adding up."""
    edge_weight: float = 0.85
    """How far each side is moved to where the cells next to it place it."""
    momentum: float = 0.5
    """The share of a slow target's velocity that the search goes ahead by."""
    velocity_rate: float = 0.5
    coasting: float = 0.9
    """The share of its velocity that a hidden target keeps from frame to frame."""
    stillness: float = 0.02
    """Moves much smaller than this are taken for noise, and damped."""
    remember_above: float = 0.55
    remember_every: int = 2
    remembered_size: float = 0.95
    """The recent view's box is shrunk, so that what a loose box took in is not learned as
    target."""
    follow_above: float = 0.15
    """While lost, the best guess still follows a candidate this good."""
    plausible_above: float = 0.3
    """A candidate this good also gives the guess its size, and is checked if the scan finds it."""
    scan_every: int = 6
    """Frames from tile to tile while there is such a candidate nearby."""
    lost_below: float = 0.43
    regain_above: float = 0.6
    regain_share: float = 0.92
    """Of the target's usual score: enough to regain it, if that is less than ``regain_above``."""
    redetect_above: float = 0.6
    """For a candidate from the scan, against the first view alone and then with the recent one."""
    neighbour_overlap: float = 0.4
    """A candidate that overlaps another target this much goes to whichever expects it more."""
    hidden_for: int = 30
    """Frames for which a target that is lost behind another is taken to be still there."""
    same_object: float = 0.5
    """Cells whose boxes overlap the peak's this much are averaged with it."""
    smallest_context: float = 16.0
    """In frame pixels: tiny targets are not magnified beyond this."""
    calibration: tuple[float, float] = (14.0, 0.49)
    """Slope and midpoint of the logistic curve from the network's score to the one reported.
    This puts ``lost_below`` at 0.3, which leaves room for a target that is held by motion alone."""


@dataclass(frozen=True)
class PyramidSettings:
    """SiamFC's tracking step, with the values of Bertinetto et al. 2016."""

    search_size: int = 255
    scale_step: float = 1.0375
    scale_penalty: float = 0.9745
    scale_rate: float = 0.59
    scale_range: tuple[float, float] = (0.2, 5.0)
    window: float = 0.176
    upsampling: int = 16
    lost_below: float = 0.3


@dataclass(frozen=True)
class AttentionSettings:
    """The channel attention of Yuan et al. 2022."""

    enabled: bool = False
    radius: float = 2.0
    """Of the peak area, in cells."""
    peak: Literal["target", "maximum"] = "target"
    layers: tuple[int, ...] = (3, 4, 5)
    """AlexNet only. Other networks weight the features they correlate."""


@dataclass(frozen=True)
class ModelSettings:
    """The settings of a Siamese network and of the step that tracks with it."""

    network: NetworkConfig
    step: StepSettings = field(default_factory=StepSettings)
    pyramid: PyramidSettings = field(default_factory=PyramidSettings)
    attention: AttentionSettings = field(default_factory=AttentionSettings)
    guided: dict[str, Any] = field(default_factory=dict)
    """Changes to how the guided family weighs its evidence. See ``tracking.guided.settings``."""
    format: int = FORMAT
    family: str = ""
    """guided, pixcorr or siamfc. Where a file does not say, it follows from the correlation."""

    def __post_init__(self) -> None:
        family = _FAMILIES[self.network.correlation]
        if self.family and self.family not in _FAMILIES.values():
            raise LockonError(f"a model of the family {self.family} is not a Siamese network")
        object.__setattr__(self, "family", family)
