"""The official ISIC archives: fetched with resume, checked, and unpacked."""

import shutil
import zlib
from collections.abc import Iterator, Sequence
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path, PureWindowsPath
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from zipfile import BadZipFile, ZipFile

from lesion_core.console import progress_bar
from lesion_core.errors import LesionError, UsageError
from lesion_core.io.files import building_folder

BASE_URL = "https://isic-archive.s3.amazonaws.com/challenges"
# By year: the names of the images' and the masks' archives, and their word for each split.
_ARCHIVES = {
    2016: (
        ("ISBI2016_ISIC_Part1_{}_Data", "ISBI2016_ISIC_Part1_{}_GroundTruth"),
        {"train": "Training", "test": "Test"},
    ),
    2017: (
        ("ISIC-2017_{}_Data", "ISIC-2017_{}_Part1_GroundTruth"),
        {"train": "Training", "val": "Validation", "test": "Test_v2"},
    ),
    2018: (
        ("ISIC2018_Task1-2_{}_Input", "ISIC2018_Task1_{}_GroundTruth"),
        {"train": "Training", "val": "Validation", "test": "Test"},
    ),
}
_MEGABYTE = 10**6
_TIMEOUT_SECONDS = 60


def archive_names(year: int, splits: Sequence[str]) -> list[str]:
    names, words = _ARCHIVES[year]
    if unknown := [split for split in splits if split not in words]:
        raise UsageError(f"ISIC {year} has no split {unknown[0]!r}: it has {', '.join(words)}")
    return [name.format(words[split]) for split in splits or words for name in names]


def download(year: int, splits: Sequence[str], out: Path, base_url: str) -> Iterator[Path]:
    """Yield each archive's folder once it is whole. Folders that are there are not fetched."""
    for name in archive_names(year, splits):
        if not (out / name).is_dir():
            out.mkdir(parents=True, exist_ok=True)
            archive = out / f".{name}.zip"
            _fetch(f"{base_url.rstrip('/')}/{year}/{name}.zip", archive)
            _unpack(archive, out / name)
            archive.unlink()
        yield out / name


def _fetch(url: str, archive: Path) -> None:
    have = archive.stat().st_size if archive.exists() else 0
    try:
        request = Request(url, headers={"Range": f"bytes={have}-"} if have else {})
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            have = have if response.status == HTTPStatus.PARTIAL_CONTENT else 0
            total = have + int(response.headers.get("Content-Length", 0))
            _require_room(total - have, archive.parent)
            with (
                archive.open("ab" if have else "wb") as file,
                progress_bar(
                    f"{archive.name[1:]}, MB", total // _MEGABYTE, have // _MEGABYTE
                ) as advance,
            ):
                while chunk := response.read(_MEGABYTE):
                    file.write(chunk)
                    advance()
        if archive.stat().st_size < total:
            raise HTTPException("the connection closed early")
    except (OSError, HTTPException, ValueError) as error:
        if (
            isinstance(error, HTTPError)
            and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE
        ):
            return  # all of it is here already
        raise LesionError(f"{url}: {error}; run the command again to continue") from error


def _unpack(archive: Path, folder: Path) -> None:
    try:
        with ZipFile(archive) as zipped, building_folder(folder) as draft:
            for entry in zipped.infolist():
                name = PureWindowsPath(entry.filename)  # which knows both kinds of slash
                if name.anchor or ".." in name.parts:
                    raise BadZipFile(f"{entry.filename!r} points outside its folder")
            _require_room(sum(entry.file_size for entry in zipped.infolist()), folder.parent)
            for entry in zipped.infolist():
                # An archive wraps its files in a folder of its own name.
                entry.filename = entry.filename.removeprefix(f"{folder.name}/")
                if entry.filename:
                    zipped.extract(entry, draft)
    except (BadZipFile, zlib.error, EOFError) as error:
        archive.unlink()
        raise LesionError(f"{folder.name}.zip is damaged, and was removed: {error}") from error


def _require_room(size: int, folder: Path) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise LesionError(
            f"{folder} has {free / 1e9:.1f} GB free, and {size / 1e9:.1f} GB is needed"
        )
