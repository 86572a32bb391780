import json

import pytest
from footage import lockon

from lockon import LockonError
from lockon.training.recipe import check_mix, load_recipe

BASE = 'base = "finetune"\n'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", r"has no \[\[stages\]\]"),
        ("# to do\nbatch = 2", r"has no \[\[stages\]\]"),
        (BASE + 'model = "swift"', "model should be a table"),
        (BASE + "seed = -1", "0 or more"),
        (BASE + "[mix]\nvidoes = 2", "'vidoes', which is not among .*: stills, videos"),
        ('[[stages]]\nsteps = 1\nrate = [0, 0]\nfrozen = ["backbon.early"]', "'backbon.early'"),
    ],
)
def test_a_bad_recipe_names_its_fault(data, tmp_path, text, cause):
    (path := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(LockonError, match=cause):
        lockon("train", path, "--from", "swift", "--data", data, "-o", tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_shipped_mix_may_name_folders_that_the_user_lacks(caplog):
    caplog.set_level("INFO", "lockon")
    check_mix(load_recipe("swift"), ["mine", "coco"])
    assert "caltech101" in caplog.text


def test_a_model_of_a_family_that_is_not_trained_here_is_refused(tmp_path):
    (tmp_path / "model.json").write_text(json.dumps({"format": 1, "family": "sam"}))
    with pytest.raises(LockonError, match="family sam, which lockon does not train"):
        load_recipe("finetune", str(tmp_path))


def test_of_several_bases_the_later_one_wins(tmp_path):
    (tmp_path / "mine.toml").write_text("batch = 3\n[mix]\ncoco = 1\n")
    (path := tmp_path / "both.toml").write_text('base = ["swift-base", "mine.toml"]')
    recipe, base = load_recipe(str(path)), load_recipe("swift-base")
    assert (recipe.batch, recipe.mix, recipe.stages) == (3, base.mix | {"coco": 1}, base.stages)
