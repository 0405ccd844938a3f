import pytest

from lesion_core.errors import LesionError, UsageError
from lesion_core.io.labels.formats import read_annotations
from lesion_core.types.ellipses import draw_ellipses
from lesion_core.types.geometry import Box, Size
from lesion_core.types.masks import lesion_boxes

CLEAN = "image,x,y,width,height\na.jpg,10.5,20,30,40\na.jpg,1,2,3,4\nb.jpg,0,0,0,0\n"
FORMS = {
    "clean": CLEAN,
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "European": CLEAN.replace(",", ";").replace("10.5", "10,5"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", " , "),
    "title and empty rows": "Boxes of May,,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n"),
    "capitals": CLEAN.replace("image,x,y,width,height", "File Name,X,Y,Width (px),Height (px)"),
    "blank box": CLEAN.replace("0,0,0,0", ",,,"),
    "two files joined": CLEAN + CLEAN,
    "beside the image's size": "image,width,height,x,y,w,h\n"
    "a.jpg,99,99,10.5,20,30,40\na.jpg,99,99,1,2,3,4\nb.jpg,99,99,,,,\n",
    "as in results.csv": "image,width,height,box_x,box_y,box_width,box_height\n"
    "a.jpg,99,99,10.5,20,30,40\na.jpg,99,99,1,2,3,4\nb.jpg,99,99,,,,\n",
    "corners": "filename,width,height,xmin,ymin,xmax,ymax\n"
    "a.jpg,99,99,10.5,20,40.5,60\na.jpg,99,99,1,2,4,6\nb.jpg,99,99,,,,\n",
}


def read(tmp_path, text):
    (tmp_path / "boxes.csv").write_bytes(text.encode())
    return {
        d.image_name: [s.box for s in d.shapes] for d in read_annotations(tmp_path / "boxes.csv")
    }


@pytest.mark.parametrize("form", FORMS)
def test_a_table_as_spreadsheets_save_it(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == {"a.jpg": [(10.5, 20, 30, 40), (1, 2, 3, 4)], "b.jpg": []}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("c.jpg,1,2,wide,4", "'wide' is not a number"),
        ("c.jpg,1,2,nan,4", "'nan' is not a number"),
        ("c.jpg,1,2,3", "'' is not a number"),
        ("c.jpg,1,2,-3,4", "no area"),
        ("c.jpg,0.1,0.2,0.5,0.5", "give pixels"),
        ('c.jpg,"1,200",2,3,4', "thousands or decimals"),
        ("c.jpg,1,5,2,3,4", "more cells"),
        (",1,2,3,4", "name is missing"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, row, cause):
    with pytest.raises(UsageError, match=f"line 5: .*{cause}"):
        read(tmp_path, CLEAN + row)


def test_a_table_without_a_header_is_not_guessed_at(tmp_path):
    with pytest.raises(LesionError, match="need the columns"):
        read(tmp_path, "a.jpg,1,2,3,4\n")


def test_boxes_can_be_read_back_from_their_ellipses():
    apart = [Box(10, 5, 40, 30), Box(60, 40, 21, 47)]
    assert lesion_boxes(draw_ellipses(apart, Size(100, 100))) == apart
    touching = [Box(10, 10, 40, 40), Box(45, 20, 20, 20)]
    assert len(lesion_boxes(draw_ellipses(touching, Size(100, 100)))) == 2


@pytest.mark.parametrize("written", ["1500.5", "1500,5", "1,500.5", "1.500,5", "1\xa0500,5"])
def test_thousands_that_cannot_be_decimals(tmp_path, written):
    assert read(tmp_path, f"image;x;y;w;h\na;{written};2;3;4")["a"] == [(1500.5, 2, 3, 4)]


def test_a_point_among_semicolons_is_ambiguous(tmp_path):
    assert read(tmp_path, "image,x,y,w,h\na,1.500,2,3,4")["a"] == [(1.5, 2, 3, 4)]
    with pytest.raises(UsageError, match="thousands or decimals"):
        read(tmp_path, "image;x;y;w;h\na;1.500;2;3;4")
