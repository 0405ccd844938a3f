from pathlib import Path

import pytest

from lesion_core.data.manifest import (
    ManifestRow,
    is_manifest,
    read_manifest,
    update_manifest,
    write_manifest,
)
from lesion_core.errors import UsageError

CLEAN = (
    "image,label,split,patient,origin\n"
    "images/é.jpg,masks/é.png,train,id 007,reviewed\n"
    "images/b.jpg,,test,,model-labelled\n"
)
FORMS = {
    "clean": CLEAN,
    "Excel": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("/", "\\"),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "title and empty rows": "Study of May,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    "as typed": CLEAN.replace("image,label", "Image , LABEL")
    .replace("train", "Training ")
    .replace("model-labelled", "Model labeled")
    .replace("reviewed", ""),
    "pasted": CLEAN.replace("id 007", "id\xa0007"),
    "two files joined": CLEAN + CLEAN,
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "manifest.csv"


@pytest.mark.parametrize("form", FORMS)
def test_a_manifest_as_spreadsheets_save_it(path, form):
    path.write_bytes(FORMS[form].encode())
    assert is_manifest(path)
    assert read_manifest(path) == [
        ManifestRow(path.parent / "images/é.jpg", path.parent / "masks/é.png", "train", "007"),
        ManifestRow(path.parent / "images/b.jpg", None, "test", None, "model-labelled"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "c.jpg,,tset,,", "line 4: the split is .* not 'tset'"),
        (CLEAN + "c.jpg,,,,robot", "line 4: the origin is"),
        (CLEAN + ",c.png,,,", "line 4: the image's name is missing"),
        (CLEAN + "images/b.jpg,,train,,", "line 4: images/b.jpg has another row"),
        (CLEAN.replace("label,", "mask,"), "no label column"),
        (CLEAN.replace("split", "subset"), "if 'subset' is that, call it split"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_spoilt_manifest_is_still_one_and_names_its_cause(path, content, cause):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    assert is_manifest(path)
    with pytest.raises(UsageError, match=cause):
        read_manifest(path)


def test_a_table_of_diagnoses_is_no_manifest(path):
    path.write_text("image,label,split,origin\na.jpg,melanoma,train,Vienna\n")
    assert not is_manifest(path)


def test_no_cell_is_a_number_or_a_formula_to_a_spreadsheet(path):
    rows = [
        ManifestRow(path.parent / "=a.jpg", patient="=1+2"),
        ManifestRow(path.parent.parent / "outside.jpg", patient="007"),
        ManifestRow(path.parent / "b.jpg", patient="id 7"),
    ]
    write_manifest(path, rows)
    assert read_manifest(path) == rows
    lines = path.read_text("utf-8-sig").splitlines()
    assert lines[1] == "./=a.jpg,,,id =1+2,reviewed"
    assert lines[2].endswith("outside.jpg,,,id 007,reviewed")


def test_an_update_replaces_an_images_row_and_keeps_the_users_columns(path, monkeypatch):
    path.write_text("Label;Image;Body site;origin\na.png;a.jpg;arm;model-labelled\n")
    monkeypatch.chdir(path.parent)
    update_manifest(path, [ManifestRow(Path("a.jpg"), Path("a.json")), ManifestRow(Path("b.jpg"))])
    assert path.read_text("utf-8-sig").splitlines() == [
        "image,label,split,patient,origin,Body site",
        "a.jpg,a.json,,,reviewed,arm",
        "b.jpg,,,,reviewed,",
    ]
