from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lockon.cli.common import say


def fetch(
    model: Annotated[str, Argument(help="Only steady has weights to fetch.")] = "steady",
    copy: Annotated[
        Path | None,
        Option("--from", help="The published model.safetensors, or its folder, for no download."),
    ] = None,
) -> None:
    """Get a model's weights now, and not at its first use."""
    from lockon.runtime.model import locate
    from lockon.runtime.published import fetched

    say(f"{model} is ready, in {fetched(locate(model), copy)}")
