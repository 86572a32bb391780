import re
from pathlib import Path

from footage import lockon

from lockon.data.public.manifest import read_manifest

ROOT = Path(__file__).parents[2]
MANIFEST = read_manifest()


def test_the_model_card_names_each_source_under_its_terms():
    card = (ROOT / "docs" / "models.md").read_text(encoding="utf-8")
    open_part, research_part = card.split("also saw:")
    for source in MANIFEST.sources:
        assert f"[{source.title}]({source.home})" in (
            open_part if source.commercial else research_part
        )


def test_every_source_has_a_digest_and_every_commit_is_used():
    assert all(re.fullmatch("[0-9a-f]{64}", s.preparation.sha256) for s in MANIFEST.sources)
    assert {name for s in MANIFEST.sources for name in s.repositories} == set(MANIFEST.commits)


def test_open_sources_take_no_photograph_that_forbids_commerce_or_changes():
    coco_repositories = set(MANIFEST.select(["coco-rest"])[0].repositories)
    for source in MANIFEST.select(["open"]):
        if coco_repositories & set(source.repositories):
            assert source.preparation.photo_licences == (4, 5, 7, 8)


def test_a_notice_credits_the_chosen_sources_and_says_what_they_allow():
    def notice(*names):
        return " ".join(lockon("data", *names, "--notice").output.split())

    assert "all these sources allow commercial use" in notice("open")
    assert "J-HMDB" not in notice("open")
    assert "terms of jhmdb do not allow" in notice("open", "jhmdb")
    assert all(source.makers in notice() for source in MANIFEST.sources)
