import base64
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from gradio_client import Client, handle_file
from PIL import ExifTags, Image

from lesion_core.synthetic import dermoscopy
from lesion_demo.command import app
from lesion_edge import encode_mask, example_images
from lesion_edge.bundled import find_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def space(tmp_path_factory, invoke, save):
    root = tmp_path_factory.mktemp("space")
    run = shutil.copytree(find_model("fast"), root / "mine")
    (run / "run.json").write_text("local paths")
    (exif := Image.Exif())[ExifTags.Base.Artist] = "a name"
    save(root / "photos/Jane Doe.jpg", dermoscopy(0)[0], exif=exif)
    result = invoke(
        app, "--stage-space", root / "out", "--model", run, "--examples", root / "photos"
    )
    assert result.exit_code == 0, result.output
    return root / "out"


def test_a_space_holds_nothing_private(space, invoke):
    (example,) = (space / "examples").iterdir()
    assert ("Jane" in example.name, b"a name" in example.read_bytes()) == (False, False)
    assert not list(space.rglob("run.json"))
    assert (space / "app.py").read_text() == (Path(__file__).parents[2] / "demo/app.py").read_text()
    assert len(re.search("short_description: (.*)", (space / "README.md").read_text())[1]) <= 60
    assert invoke(app, "--stage-space", space).exit_code == 2


def test_a_space_installs_as_hugging_face_does_and_gives_a_mask(space, tmp_path, serving, fast):
    """The requirements come first, before the folder is there, and then its version of Gradio."""
    python, requirements = (
        tmp_path / "venv/bin/python",
        shutil.copy(space / "requirements.txt", tmp_path),
    )
    gradio = re.search("sdk_version: (.*)", (space / "README.md").read_text())[1]
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    for packages in (["-r", requirements], [f"gradio=={gradio}"]):
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-compile", *packages],
            check=True,
            cwd=tmp_path,
        )
    with serving([python, space / "app.py"], tmp_path) as address:
        client = Client(address, verbose=False, analytics_enabled=False)
        client.predict(handle_file(example_images()[0]), "", api_name="/compare")
        mask = base64.b64decode(client.predict("mine", api_name="/mask")["base64"])
        client.close()
    assert mask == encode_mask(fast(example_images()[0]).mask)
