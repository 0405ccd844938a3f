"""ONNX Runtime Web, which a page carries so that it asks no other host for anything."""

import base64
import hashlib
import os
import tarfile
from http.client import HTTPException
from io import BytesIO
from pathlib import Path
from urllib.request import urlopen

from lesion_core.console import note
from lesion_core.errors import LesionError
from lesion_core.io.files import write_atomically
from lesion_edge.model_files import cache_folder

VERSION = "1.31.1"
_ARCHIVE = f"onnxruntime-web-{VERSION}.tgz"
# As `npm view onnxruntime-web@VERSION dist.integrity` gives it.
_SHA512 = "5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw=="
_FILES = ("ort.wasm.bundle.min.mjs", "ort-wasm-simd-threaded.wasm")
_REGISTRY = "https://registry.npmjs.org"
_TIMEOUT_SECONDS = 60


def copy_runtime(folder: Path) -> None:
    wanted = {f"package/dist/{name}": folder / name for name in _FILES}
    with tarfile.open(fileobj=BytesIO(_archive()), mode="r|gz") as archive:
        for member in archive:
            if member.name in wanted and (file := archive.extractfile(member)):
                wanted[member.name].write_bytes(file.read())


def _archive() -> bytes:
    path = cache_folder() / _ARCHIVE
    if path.is_file() and _is_intact(content := path.read_bytes()):
        return content
    registry = os.environ.get("NPM_CONFIG_REGISTRY", _REGISTRY).rstrip("/")
    note(f"Fetching {_ARCHIVE} (35 MB) from npm, once")
    try:
        with urlopen(f"{registry}/onnxruntime-web/-/{_ARCHIVE}", timeout=_TIMEOUT_SECONDS) as reply:
            content = reply.read()
        if not _is_intact(content):
            raise ValueError("its checksum is wrong")
    except (OSError, HTTPException, ValueError) as error:
        raise LesionError(
            f"{_ARCHIVE} could not be fetched: {error}. Try again, or run `npm pack "
            f"onnxruntime-web@{VERSION}` on any computer and put its file in {path.parent}"
        ) from None
    write_atomically(path, content)
    return content


def _is_intact(content: bytes) -> bool:
    return hashlib.sha512(content).digest() == base64.b64decode(_SHA512)
