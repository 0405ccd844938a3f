"""The visitor store: each open page's uploads, kept apart and deleted when the page goes.

It is only a cache. A page holds its own state and files, and sends again whatever is missing.
"""

import asyncio
import shutil
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import Any, TypeVar
from uuid import uuid4

import anyio

from lesion_demo.protocol import MAX_BATCH_FILES, MAX_FILE_MB, NotUploaded, Refusal, Upload
from lesion_edge import UsageError
from lesion_edge.commands import locked

_PREFIX = "lesion-demo-"
_MAX_VISITORS = 64
_MAX_UPLOADS = 2 * MAX_BATCH_FILES
_Work = TypeVar("_Work")


class Visitor:
    """One open page. Its files never change, and are deleted only between its requests."""

    def __init__(self, folder: Path, grace_seconds: float) -> None:
        self.folder, self._grace_seconds = folder, grace_seconds
        self.has_left = False
        self.requests = 0
        self.turns: dict[type, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._work: dict[Callable, tuple[tuple, Any]] = {}
        self._withdrawn: set[str] = set()

    def check_present(self) -> None:
        if self.has_left:
            raise Refusal("The demo is closing, or this page was closed.")

    async def receive(self, upload_id: str, chunks: AsyncIterator[bytes]) -> None:
        self.folder.mkdir(exist_ok=True)
        if len(list(self.folder.iterdir())) >= _MAX_UPLOADS:
            raise Refusal("This page has sent too many files: reload it.", upload_id)
        draft = self.folder / f"{uuid4().hex}.partial"
        try:
            # A stalled upload would otherwise keep all of the visitor's files for ever.
            with anyio.fail_after(self._grace_seconds) as stall, draft.open("wb") as file:
                async for chunk in chunks:
                    stall.deadline = anyio.current_time() + self._grace_seconds
                    if file.tell() + len(chunk) > MAX_FILE_MB * 10**6:
                        raise Refusal(f"A file may have up to {MAX_FILE_MB} MB.", upload_id)
                    file.write(chunk)
            if not (path := self.folder / upload_id).exists():
                draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)

    def paths(self, uploads: Sequence[Upload]) -> list[Path]:
        if missing := [upload.id for upload in uploads if not (self.folder / upload.id).is_file()]:
            raise NotUploaded(missing)
        return [self.folder / upload.id for upload in uploads]

    def work(self, kind: Callable[..., _Work], *arguments: object) -> _Work:
        """`kind(*arguments)`, kept until the next of its kind. Hold that kind's turn to use it."""
        if kind not in self._work or self._work[kind][0] != arguments:
            self._work[kind] = arguments, kind(*arguments)
        return self._work[kind][1]

    def withdraw(self, ids: Sequence[str]) -> None:
        self._withdrawn.update(ids)

    def tidy(self) -> None:
        """Delete what was withdrawn, with the work that was made from it."""
        gone = [self.folder / name for name in self._withdrawn]
        self._withdrawn.clear()
        for kind, (arguments, _) in list(self._work.items()):
            if self.has_left or any(path in arguments for path in gone):
                del self._work[kind]
        for path in [self.folder] if self.has_left else gone:
            with suppress(OSError):  # it may never have been sent
                shutil.rmtree(path) if path.is_dir() else path.unlink()


class VisitorStore:
    """Visitors by the secret that their page made. Only the server's event loop changes it."""

    def __init__(self, folder: Path, grace_seconds: float) -> None:
        self._folder, self.grace_seconds = folder, grace_seconds
        self._visitors: dict[str, Visitor] = {}
        self._expiries: dict[str, asyncio.TimerHandle] = {}  # of the idle ones, oldest first

    @contextmanager
    def visit(self, secret: str) -> Iterator[Visitor]:
        """One request. A visitor who left is known for the grace period, to refuse late ones."""
        if expiry := self._expiries.pop(secret, None):
            expiry.cancel()
        if secret not in self._visitors:
            if len(self._visitors) >= _MAX_VISITORS and self._expiries:
                self._forget(next(iter(self._expiries)))
            self._visitors[secret] = Visitor(self._folder / uuid4().hex, self.grace_seconds)
        visitor = self._visitors[secret]
        visitor.requests += 1
        try:
            visitor.check_present()
            yield visitor
        finally:
            visitor.requests -= 1
            if not visitor.requests:
                loop = asyncio.get_running_loop()
                self._expiries[secret] = loop.call_later(self.grace_seconds, self._forget, secret)
                visitor.tidy()

    def close(self) -> None:
        """Stop all work in progress, so that nothing writes to the folder any more."""
        for visitor in list(self._visitors.values()):
            visitor.has_left = True

    def _forget(self, secret: str) -> None:
        self._expiries.pop(secret).cancel()
        visitor = self._visitors.pop(secret)
        visitor.has_left = True
        visitor.tidy()


@contextmanager
def private_folder() -> Iterator[Path]:
    """A temporary folder that only this user can read. Those of killed demos are deleted first."""
    for left in Path(gettempdir()).glob(f"{_PREFIX}*/visitors"):
        with suppress(UsageError, OSError), locked(left.parent):
            shutil.rmtree(left.parent, ignore_errors=True)
    root = Path(mkdtemp(prefix=_PREFIX))
    try:
        with locked(root):
            # Only now, so that no other demo can take the folder for a killed one's.
            (root / "visitors").mkdir()
            yield root / "visitors"
    finally:
        shutil.rmtree(root, ignore_errors=True)
