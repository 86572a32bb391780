import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("folder", [ROOT, ROOT / "packages" / "pixcorr"])
def test_no_requirement_names_a_place_or_a_package_that_no_index_has(folder):
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    groups = project.get("dependencies", []), *project.get("optional-dependencies", {}).values()
    assert not [need for needs in groups for need in needs if "@" in need or "lockon-" in need]
    assert all(list(folder.glob(pattern)) for pattern in project["license-files"])
