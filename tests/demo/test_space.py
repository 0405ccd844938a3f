import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from lesion_core.synthetic import dermoscopy
from lesion_demo.command import app
from lesion_edge import encode_mask
from lesion_edge.bundled import find_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="session")
def space(tmp_path_factory, invoke, save):
    root = tmp_path_factory.mktemp("space")
    run = shutil.copytree(find_model("fast"), root / "mine")
    (run / "run.json").write_text("local paths")
    (run / "README.md").write_text("Trained on our own ulcers.")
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
    gradio = re.search("sdk_version: (.*)", (space / "README.md").read_text())[1]
    assert f"gradio=={gradio}" in (space / "requirements.txt").read_text().split()
    assert invoke(app, "--stage-space", space).exit_code == 2


@pytest.fixture(scope="session")
def python(space, tmp_path_factory):
    """With the requirements alone, which a Space installs before the folder is there."""
    root = tmp_path_factory.mktemp("machine")
    python, requirements = root / "venv/bin/python", shutil.copy(space / "requirements.txt", root)
    subprocess.run([sys.executable, "-m", "venv", root / "venv"], check=True)
    install = [python, "-I", "-m", "pip", "install", "-q", "--no-compile", "-r", requirements]
    subprocess.run(install, check=True, cwd=root)
    return python


@pytest.fixture
def running_space(space, python, serving, tmp_path):
    with serving([python, "-E", space / "app.py"], tmp_path) as served:
        yield served


def test_a_space_works_behind_a_proxy_that_buffers_and_drops_idle_connections(
    running_space, proxy_to, visit, skin, tmp_path, save, fast
):
    photo = save(tmp_path / "a.jpg", skin[0])
    frames = [Image.fromarray(skin[0][::6, ::6])] * 100
    frames[0].save(stack := tmp_path / "stack.tif", save_all=True, append_images=frames[1:])
    with proxy_to(running_space.address) as proxy:
        visitor = visit(proxy.address)
        visitor.tab("Models")
        visitor.page.get_by_text("mine: accuracy and limits").click()
        expect(visitor.page.get_by_text("Trained on our own ulcers.")).to_be_visible()
        expect(visitor.page.locator("#models")).to_contain_text("were timed")

        proxy.idle_seconds = 0.25  # less than the stack takes
        visitor.tab("Batch")
        visitor.choose("#files", [stack, photo])
        visitor.batch_summary("101 done")
        assert proxy.dropped
        visitor.tab("Compare")
        visitor.open(photo)
        assert visitor.mask("mine").read_bytes() == encode_mask(fast(photo).mask)
