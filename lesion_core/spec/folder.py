"""Finding and copying model folders."""

from collections.abc import Mapping
from pathlib import Path

from lesion_core.errors import UsageError
from lesion_core.io.files import write_atomically
from lesion_core.spec.model import KNOWN_IMAGES_FILE, WEIGHTS_FILE, ModelSpec

# Packages that carry models name, under this entry point, a function that lists them.
_MODELS_ENTRY_POINT = "lesion_toolkit.models"


def installed_models() -> dict[str, Path]:
    # Imported here because it is slow to load, and only training asks.
    from importlib.metadata import entry_points

    lists = (point.load()() for point in entry_points(group=_MODELS_ENTRY_POINT))
    return {name: folder for models in lists for name, folder in models.items()}


def model_folder(model: str | Path, named: Mapping[str, Path]) -> Path:
    """The folder of one of the `named` models, or of a path. `./fast` is a folder called `fast`."""
    if isinstance(model, str) and model in named:
        return named[model]
    if not ModelSpec.exists_in(Path(model)):
        raise UsageError(
            f"{model} is neither a bundled model ({', '.join(named)}) "
            f"nor a folder that holds {ModelSpec.file_name}"
        )
    return Path(model)


def copy_model(source: Path, out: Path, with_weights: bool = True) -> None:
    """The model alone, without a run's checkpoint and paths."""
    spec = ModelSpec.read(source)
    graphs = [file for graph in spec.graphs.values() for file in graph.files.values()]
    known = [KNOWN_IMAGES_FILE] if (source / KNOWN_IMAGES_FILE).exists() else []
    for file in [WEIGHTS_FILE, *known, *graphs] if with_weights else graphs:
        write_atomically(out / file, (source / file).read_bytes())
    spec.write(out)  # last: until it is there, the folder is not a model
