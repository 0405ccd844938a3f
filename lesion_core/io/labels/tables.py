"""A CSV file as a spreadsheet saves it: any separator, title rows, and empty rows."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import StringIO
from typing import NamedTuple, TypeVar

_Result = TypeVar("_Result")


class Table(NamedTuple):
    columns: list[str]  # in lower case, without spaces or punctuation
    rows: Iterator[dict[str, str]]
    separator: str
    titles: list[str]  # the columns as they were written


def read_table(
    text: str, is_header: Callable[[list[str]], object], read: Callable[[Table], _Result]
) -> _Result | None:
    """None if no row is such a header. A `ValueError` from `read` is given its line's number."""
    for separator in ",;\t|":
        reader = csv.reader(StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        if not (header := _find_header(reader, is_header)):
            continue
        columns = _columns(header)
        rows = (_named(row, columns) for row in reader if row != header)
        titles = [cell.strip() for cell in header]
        try:
            return read(Table(columns, (r for r in rows if any(r.values())), separator, titles))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"line {reader.line_num}: {error}") from None
    return None


def column_key(title: str) -> str:
    return re.sub(r"\(px\)|[\W_]", "", title.casefold())


def _find_header(rows: Iterator[list[str]], is_header: Callable[[list[str]], object]) -> list[str]:
    with suppress(csv.Error):  # with the wrong separator, a quotation may never end
        return next((row for row in rows if is_header(_columns(row))), [])
    return []


def _columns(header: list[str]) -> list[str]:
    return list(map(column_key, header))


def _named(row: list[str], columns: list[str]) -> dict[str, str]:
    cells = [cell.strip() for cell in row] + [""] * len(columns)
    if any(cells[len(columns) :]):
        raise ValueError("the row has more cells than the header")
    return dict(zip(columns, cells, strict=False))
