"""A results folder keeps its models' known images, so that its masks are scored as fairly."""

from pathlib import Path

from lesion_core.io.files import write_atomically
from lesion_core.io.provenance import RECORD_FOLDER
from lesion_core.spec.model import KNOWN_IMAGES_FILE
from lesion_edge.runs.record import Record
from lesion_edge.segmenter import Segmenter


def keep_known_images(record: Record, segmenter: Segmenter) -> None:
    source = segmenter.folder / KNOWN_IMAGES_FILE
    kept = record.folder / RECORD_FOLDER / segmenter.fingerprint / KNOWN_IMAGES_FILE
    if source.exists() and not kept.exists():
        write_atomically(kept, source.read_bytes())


def known_image_folders(record: Record) -> list[Path]:
    """Of the models whose masks are still there."""
    settings = {word for entry in record.current() for word in entry.settings.split()}
    kept = (record.folder / RECORD_FOLDER).glob(f"*/{KNOWN_IMAGES_FILE}")
    return [path.parent for path in kept if path.parent.name in settings]
