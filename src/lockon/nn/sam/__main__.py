"""``python -m lockon.nn.sam src/lockon/weights/steady`` makes the model ``steady``."""

from pathlib import Path

import typer

from lockon.nn.sam.export import export
from lockon.tracking.sam.settings import SamSettings


def main(folder: Path) -> None:
    """Download the pinned SAM 2.1 hiera-tiny, and write it into FOLDER as a lockon model."""
    export(folder, SamSettings())


if __name__ == "__main__":
    typer.run(main)
