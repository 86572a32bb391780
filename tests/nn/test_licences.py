from pathlib import Path

import pytest

from lockon.data.public.manifest import read_manifest
from lockon.training.recipe import load_recipe

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("folder", "source"),
    [
        ("src/lockon/weights/swift", "timm/"),
        ("packages/pixcorr/lockon_pixcorr", "facebook/detr"),
    ],
)
def test_a_pretrained_backbone_ships_with_its_licence_and_the_datas_notices(folder, source):
    notice = (ROOT / folder / "NOTICE").read_text()
    assert source in notice and "CC BY 4.0" in notice
    assert "Apache License" in (ROOT / folder / "LICENSE-BACKBONE").read_text()


def test_the_default_model_s_recipe_and_notice_name_open_data_alone():
    sources = read_manifest().sources
    weighted = load_recipe("swift").mix.keys()
    assert weighted and weighted <= {source.name for source in sources if source.commercial}
    notice = (ROOT / "src/lockon/weights/swift/NOTICE").read_text()
    for source in sources:
        assert (f"- {source.name}:" in notice) == source.commercial, source.name
