"""A detector from huggingface.co, or from a folder, through transformers."""

from collections.abc import Collection

from huggingface_hub import constants
from PIL import Image
from transformers import logging, pipeline

from lockon.core.errors import LockonError, blamed
from lockon.core.geometry import Box
from lockon.core.picture import Pixels
from lockon.tracks.detections import of_classes

_FAINTEST = 0.5
"""DETR and its kin give a hundred boxes a frame, and score their doubles and guesses up to here."""


class HubDetector:
    def __init__(self, name: str, classes: Collection[str]) -> None:
        constants.HF_HUB_DISABLE_TELEMETRY = True
        logging.set_verbosity_error()
        try:
            # Neither the repository's code nor a pickle of its weights is ever run.
            self._detect = pipeline(
                "object-detection",
                name,
                trust_remote_code=False,
                model_kwargs={"use_safetensors": True},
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
