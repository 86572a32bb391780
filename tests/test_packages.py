import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_pip_cannot_take_a_weights_folder_for_a_release():
    """pip reads a folder `a-b` as version b of a, and reuses its first wheel for ever."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    folders = [
        need.split("{root:uri}/")[1] for needs in extras.values() for need in needs if "@" in need
    ]
    assert {ROOT / folder for folder in folders} == set((ROOT / "packages").iterdir())
    assert not [folder for folder in folders if "-" in folder]
