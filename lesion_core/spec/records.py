"""Versioned JSON files, validated as they are read."""

import json
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict

from lesion_core.errors import UsageError
from lesion_core.io.files import write_atomically

FORMAT_VERSION = 2


class Record(BaseModel):
    """An immutable part of a JSON file, in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


_Stored = TypeVar("_Stored", bound="StoredRecord")


class StoredRecord(Record):
    """A whole JSON file in a model folder. An older version is migrated in memory."""

    file_name: ClassVar[str]

    format_version: int = FORMAT_VERSION

    @classmethod
    def exists_in(cls, folder: Path) -> bool:
        return (folder / cls.file_name).is_file()

    @classmethod
    def read(cls: type[_Stored], folder: Path) -> _Stored:
        path = folder / cls.file_name
        try:
            content = json.loads(path.read_bytes())
            if (version := content.pop("format_version")) > FORMAT_VERSION:
                raise UsageError(f"{path} comes from a newer release: upgrade lesion-toolkit")
            return cls.model_validate(cls.from_version_1(content) if version == 1 else content)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise UsageError(f"{path} is damaged, or is not lesion-toolkit's: {error}") from None

    @staticmethod
    def from_version_1(old: dict[str, Any]) -> dict[str, Any]:
        return old

    def write(self, folder: Path) -> None:
        write_atomically(folder / self.file_name, self.model_dump_json(indent=2).encode() + b"\n")
