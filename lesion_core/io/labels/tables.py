"""A CSV file as a spreadsheet saves it: any separator, title rows, and empty rows."""

import csv
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

_Result = TypeVar("_Result")


class Table(NamedTuple):
    columns: list[str]  # in lower case, without spaces or punctuation
    rows: Iterator[dict[str, str]]
    separator: str


def read_table(
    text: str, is_header: Callable[[list[str]], object], read: Callable[[Table], _Result]
) -> _Result | None:
    """None if no row is such a header. A `ValueError` from `read` is given its line's number."""
    lines = text.splitlines(keepends=True)
    for separator in ",;\t|":
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        try:
            for header in reader:
                columns = [re.sub(r"\(px\)|[\W_]", "", cell.casefold()) for cell in header]
                if is_header(columns):
                    rows = (_named(row, columns) for row in reader if row != header)
                    return read(Table(columns, (r for r in rows if any(r.values())), separator))
        except (ValueError, csv.Error) as error:
            raise ValueError(f"line {reader.line_num}: {error}") from None
    return None


def _named(row: list[str], columns: list[str]) -> dict[str, str]:
    cells = [cell.strip() for cell in row] + [""] * len(columns)
    if any(cells[len(columns) :]):
        raise ValueError("the row has more cells than the header")
    return dict(zip(columns, cells, strict=False))
