import json
import shutil

import pytest

from lesion_core.errors import UsageError
from lesion_core.io.files import replacing
from lesion_core.spec.model import ModelSpec
from lesion_edge.bundled import bundled_models, find_model


def test_bundled_models_fit_the_budget_and_have_cards():
    folders = bundled_models().values()
    assert sum(file.stat().st_size for folder in folders for file in folder.iterdir()) < 45e6
    assert all((folder / "README.md").is_file() for folder in folders)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "newer release"),
        ({"input_size": "large"}, "damaged"),
        ({"graphs": {"network": {"role": "image", "files": {"fp32": "../other.onnx"}}}}, "damaged"),
    ],
)
def test_a_spec_that_cannot_be_read_says_why(tmp_path, change, cause):
    content = ModelSpec.read(find_model("fast")).model_dump(mode="json")
    (tmp_path / "model.json").write_text(json.dumps(content | change))
    with pytest.raises(UsageError, match=cause):
        ModelSpec.read(tmp_path)


def test_a_name_is_bundled_and_a_path_is_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(find_model("fast"), "fast")
    assert find_model("fast") == bundled_models()["fast"]
    assert find_model("./fast").resolve() == tmp_path / "fast"
    with pytest.raises(UsageError, match="fast, fast-weak, full"):
        find_model("quick")


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def write_half():
        with replacing(tmp_path / "a.txt") as draft:
            draft.write_text("ne")
            raise KeyboardInterrupt

    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
