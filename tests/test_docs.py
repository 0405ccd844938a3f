import re
import shutil
from pathlib import Path
from statistics import fmean

import pytest

from lesion_core.data import Dataset
from lesion_edge import example_images

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("edge/*/models/*/README.md")]


def snippets(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.S))


@pytest.mark.parametrize("page", ["README.md", "docs/segmenting.md"])
def test_python_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(example_images()[0], "photo.jpg")
    names = {}
    exec(snippets(page), names)
    assert names["result"].mask.any()


def test_the_scoring_snippet_runs(skin_dataset, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(skin_dataset, "my-data")
    names = {}
    exec(snippets("docs/scoring.md"), names)
    assert names["mean"] == pytest.approx(fmean(row["dice"] for row in names["rows"]))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    links = re.findall(r"]\((?!http)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_papers_split_is_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("isic2018/ISIC2018_Task1-2_Training_Input")).mkdir(parents=True)
    for number in range(2594):
        (folder / f"ISIC_{number:07}.jpg").touch()
    exec(snippets("docs/reproducing.md"), {})
    images = Dataset(folder.parent).images
    assert [len(images[split]) for split in ("train", "val", "test")] == [1815, 259, 520]
