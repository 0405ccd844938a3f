"""The models that install with the package."""

from pathlib import Path

from lesion_core.spec.folder import model_folder
from lesion_core.spec.model import ModelSpec


def bundled_models() -> dict[str, Path]:
    """Their folders, by name."""
    specs = sorted(Path(__file__).parent.glob(f"models/*/{ModelSpec.file_name}"))
    return {spec.parent.name: spec.parent for spec in specs}


def find_model(model: str | Path) -> Path:
    return model_folder(model, bundled_models())
