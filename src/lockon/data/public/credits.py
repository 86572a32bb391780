"""What the manifest says of sources, as a table and as the text of a model's NOTICE."""

import textwrap

from tabulate import tabulate

from lockon.data.public.manifest import Source

_WIDTH = 100
_INTRODUCTION = (
    "The pictures were sampled, cropped, scaled, warped and recoloured for training. None is "
    "included, and their copyright stays with their owners. None of the makers named here endorses "
    "lockon."
)
_LICENCE_TEXTS = (
    "The Creative Commons licences are at https://creativecommons.org/licenses/, under by/2.0, "
    "by/3.0, by/4.0, by-sa/2.0 and by-sa/4.0. CC0 is at "
    "https://creativecommons.org/publicdomain/zero/1.0/."
)


def listing(sources: list[Source]) -> str:
    """Give a table of sources that fits a terminal."""
    rows = [(source.name, source.group, source.title, source.licence) for source in sources]
    return tabulate(
        rows, ("source", "group", "dataset", "terms"), maxcolwidths=[None, None, 30, 40]
    )


def notice(sources: list[Source]) -> str:
    """Give the section of a NOTICE that credits a model's training data."""
    restricted = [source.name for source in sources if not source.commercial]
    verdict = (
        f"The terms of {', '.join(restricted)} do not allow commercial use, or are taken not to."
        if restricted
        else "The stated terms of all these sources allow commercial use."
    )
    entries = [
        _wrapped(
            f"- {source.name}: {source.title} ({source.makers}), {source.home}. {source.used} "
            f"{source.terms}",
            indent="  ",
        )
        for source in sources
    ]
    paragraphs = (
        _wrapped(f"{_INTRODUCTION} {verdict}"),
        "\n".join(entries),
        _wrapped(_LICENCE_TEXTS),
    )
    return "\n\n".join(("Training data", *paragraphs)) + "\n"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
