"""Runs the fenced commands and programs of a page of the manual, in the working directory."""

import re
import shlex
from pathlib import Path

from footage import lockon

ROOT = Path(__file__).parents[1]
GUIDE = ROOT / "docs" / "guide"


def run_page(page):
    """Give the names that its programs defined."""
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(code, names)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            done = lockon(*arguments)
            assert (program, done.exit_code) == ("lockon", 0), done.stderr
    return names
