"""Writing a folder that is a complete Hugging Face Space."""

import re
import shutil
from collections.abc import Sequence
from importlib import metadata, resources
from pathlib import Path

from PIL import Image

from lesion_demo.catalogue import load_models, own_examples
from lesion_edge import bundled_models, copy_model, decode
from lesion_edge.commands import building_folder

_PACKAGES = ("lesion_core", "lesion_edge", "lesion_demo")
_EXAMPLE_SIDE = 2048
ENTRY_POINT = '''"""The entry point of a Hugging Face Space."""

from pathlib import Path

from lesion_demo.server import serve_space

serve_space(Path(__file__).parent)
'''
_README = """---
title: Lesion Toolkit
sdk: gradio
sdk_version: {gradio}
python_version: "3.14"
app_file: app.py
license: apache-2.0
short_description: Lesion segmentation methods, side by side
---

Outlines and measures lesions with each of lesion-toolkit's methods. It makes no diagnosis.
The bundled models were trained on ISIC 2017 (Codella et al., ISBI 2018; CC0), PAD-UFES-20
(Pacheco et al., 2020; CC BY 4.0) and other public sets, which their cards credit.
"""


def stage_space(out: Path, folders: Sequence[Path], examples: Path | None) -> None:
    """A Space is public, so runs lose their paths, and examples their names and metadata."""
    own_models = load_models(folders)[len(bundled_models()) :]
    photos, gradio = own_examples(examples), metadata.version("gradio")
    with building_folder(out) as space:
        for package in _PACKAGES:
            source = str(resources.files(package))
            shutil.copytree(source, space / package, ignore=shutil.ignore_patterns("__pycache__"))
        for model in own_models:
            copy_model(model.segmenter.folder, space / "models" / model.name)
            if model.card:
                shutil.copyfile(model.card, space / "models" / model.name / model.card.name)
        for number, path in enumerate(photos, 1):
            image = decode(path).rgb()
            (space / "examples").mkdir(exist_ok=True)
            pixels = image.resized(image.size.within(_EXAMPLE_SIDE))
            Image.fromarray(pixels).save(space / f"examples/example_{number:02}.jpg", quality=95)
        (space / "app.py").write_text(ENTRY_POINT)
        (space / "README.md").write_text(_README.format(gradio=gradio))
        # A Space installs this same version itself. Elsewhere, the folder could not start without.
        requirements = [*_requirements(), f"gradio=={gradio}"]
        (space / "requirements.txt").write_text("".join(f"{line}\n" for line in requirements))


def _requirements() -> list[str]:
    """The base install's and the image formats'."""
    listed = (line.partition(";") for line in metadata.requires("lesion-toolkit") or [])
    return [name for name, _, marker in listed if re.fullmatch(r"|\s*extra == .formats.", marker)]
