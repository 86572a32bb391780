from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from lockon.cli.common import say

if TYPE_CHECKING:
    from lockon.evaluation.scoring import Scores


def report(
    folder: Annotated[Path, Argument(help="From `lockon eval`.")],
    eao_range: Annotated[
        tuple[int, int] | None,
        Option(metavar="LOW HIGH", help="The lengths that EAO averages over."),
    ] = None,
) -> None:
    """Write an evaluation's page, tables and plots into FOLDER/report."""
    from lockon.evaluation.report import write_report
    from lockon.evaluation.scoring import score_study

    scores = score_study(folder, eao_range)
    say(f"wrote {write_report(scores, folder / 'report')}, with its tables and figures beside it")
    print_scores(scores)


def print_scores(scores: "Scores") -> None:
    """Print the tables before the one by sequence. Exit with 1 if a result is missing."""
    from lockon.evaluation.tables import markdown, tables

    print(markdown(tables(scores)[:-1], []))
    for problem in scores.problems:
        say(problem)
    if scores.problems:
        raise Exit(1)
