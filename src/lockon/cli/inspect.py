from pathlib import Path
from typing import Annotated

from typer import Option

from lockon.cli.common import ModelName, Overwrite, say
from lockon.core.errors import LockonError
from lockon.core.files import claiming, replacing

_PICTURES = ".png", ".jpg", ".pdf", ".svg"


def inspect(
    video: Path,
    box: Annotated[
        list[str], Option(metavar="X,Y,W,H", help="The target. Further boxes are compared with it.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="A .png, .jpg, .pdf or .svg file.")],
    start: Annotated[
        str, Option(metavar="FRAME|TIME", help="The frame that the boxes are on.")
    ] = "0",
    model: ModelName = "siamfcca",
    overwrite: Overwrite = False,
) -> None:
    """Draw what each of a model's kernels answers to."""
    from lockon.core.geometry import Box
    from lockon.media.opening import frame_number, open_recording, source_files
    from lockon.runtime.model import Model
    from lockon.tools.inspection import draw

    if output.suffix.lower() not in _PICTURES:
        raise LockonError(f"cannot write {output}: its name should end in {', '.join(_PICTURES)}")
    source = open_recording(video)
    boxes = [Box.parse(text).given_in(source.size) for text in box]
    with claiming([output], source_files(source), overwrite):
        figure = draw(Model(model), source.frame(frame_number(start, source)).picture, boxes)
        with replacing(output) as scratch:
            figure.savefig(scratch, dpi=110)
    say(f"wrote {output}")
