"""A detector from huggingface.co, or from a folder, through transformers."""

from collections.abc import Collection
from typing import Any

from huggingface_hub import constants
from PIL import Image
from transformers import (
    AutoConfig,
    AutoImageProcessor,
    AutoModelForObjectDetection,
    ResNetConfig,
    logging,
    pipeline,
)

from lockon.core.errors import LockonError, blamed
from lockon.core.geometry import Box
from lockon.core.picture import Pixels
from lockon.tracks.detections import of_classes

_FAINTEST = 0.5
"""DETR and its kin give a hundred boxes a frame, and score their doubles and guesses up to here."""
_FROM_TIMM = {
    r"(?<=\.model\.)conv1\.": "embedder.embedder.convolution.",
    r"(?<=\.model\.)bn1\.": "embedder.embedder.normalization.",
    r"\.downsample\.0\.": ".shortcut.convolution.",
    r"\.downsample\.1\.": ".shortcut.normalization.",
    **{rf"\.conv{n + 1}\.": f".layer.{n}.convolution." for n in range(3)},
    **{rf"\.bn{n + 1}\.": f".layer.{n}.normalization." for n in range(3)},
    **{rf"\.layer{n + 1}\.": f".encoder.stages.{n}.layers." for n in range(4)},
}
"""DETR was published with timm's ResNet-50. Under these names its weights fit transformers' own,
which needs neither timm nor torchvision."""


def _model(name: str) -> Any:
    """Neither the repository's code nor a pickle of its weights is ever run."""
    config, names = AutoConfig.from_pretrained(name, trust_remote_code=False), None
    backbone = getattr(config, "backbone_config", None)
    if getattr(backbone, "backbone", None) == "resnet50" and not getattr(config, "dilation", False):
        stages = {"out_indices": list(config.backbone_config.out_indices)}
        config.backbone_config = ResNetConfig.from_dict(stages)
        names = _FROM_TIMM
    model, report = AutoModelForObjectDetection.from_pretrained(
        name,
        config=config,
        key_mapping=names,
        use_safetensors=True,
        trust_remote_code=False,
        output_loading_info=True,
    )
    if missing := report["missing_keys"]:
        raise LockonError(f"it has no weights for {min(missing)}")
    return model


class HubDetector:
    """A function from an RGB array to rows of x, y, w, h and a score."""

    def __init__(self, name: str, classes: Collection[str] = ()) -> None:
        constants.HF_HUB_DISABLE_TELEMETRY = True
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            self._detect = pipeline(
                "object-detection",
                _model(name),
                image_processor=AutoImageProcessor.from_pretrained(
                    name, backend="pil", trust_remote_code=False
                ),
            )
        except Exception as error:  # transformers raises many kinds
            cause = str(error).strip().partition("\n")[0]
            raise LockonError(f"cannot load the detector {name}: {cause}") from None
        labels = list((self._detect.model.config.id2label or {}).values())
        with blamed(name):
            wanted = of_classes(labels, classes)
        self._wanted = {label for label, is_in in zip(labels, wanted, strict=True) if is_in}

    def __call__(self, pixels: Pixels) -> list[tuple[float, ...]]:
        rows: list[tuple[float, ...]] = []
        for found in self._detect(Image.fromarray(pixels), threshold=_FAINTEST):
            box = Box.from_corners(
                *(found["box"][side] for side in ("xmin", "ymin", "xmax", "ymax"))
            )
            if found["label"] in self._wanted and min(box.w, box.h) > 0:
                rows.append((*box, found["score"]))
        return rows
