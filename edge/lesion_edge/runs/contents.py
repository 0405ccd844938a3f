"""Knowing a file by its content."""

from __future__ import annotations

import os
import zlib
from pathlib import Path
from typing import NamedTuple

import xxhash

_READ_BYTES = 2**20


class Content(NamedTuple):
    """A file's digest, with the size and times under which it need not be read again."""

    size: int = -1  # of a file that could not be read, or of a camera
    modified: int = 0
    changed: int = 0  # which no program can set back
    digest: str = ""  # empty in what was recovered from a results.csv

    @classmethod
    def of(cls, path: Path, known: Content | None = None) -> Content:
        try:
            stat = path.stat()
            stamp = stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
            if known and known.digest and known[:3] == stamp:
                return known
            return cls(*stamp, digest_of(path)) if path.is_file() else cls()
        except OSError:
            return cls()  # the decoder names the fault

    def is_same(self, other: Content) -> bool:
        """By size alone, if there is no digest to compare."""
        digests = {self.digest, other.digest} - {""}
        return self.size == other.size >= 0 and len(digests) < 2

    def is_surely_same(self, other: Content) -> bool:
        is_checked = bool(self.digest and other.digest) or self.modified == other.modified
        return self.is_same(other) and is_checked


def size_of(path: Path) -> int | None:
    return path.stat().st_size if os.path.isfile(path) else None  # noqa: PTH113 (never raises)


def digest_of(path: Path) -> str:
    digest = xxhash.xxh3_128()  # every photo of a run is hashed, and SHA-256 would show
    with path.open("rb", buffering=0) as file:
        while chunk := file.read(_READ_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def checksum(content: bytes) -> str:
    """Of a mask, as `results.csv` shows it."""
    return f"crc {zlib.crc32(content):08x}"
