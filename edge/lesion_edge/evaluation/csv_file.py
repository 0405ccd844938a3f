"""`lesion-eval --csv`: a row for each model and image."""

import csv
from io import StringIO
from pathlib import Path

from lesion_core.errors import UsageError
from lesion_core.io.files import write_atomically
from lesion_edge.evaluation.evaluation import Evaluation
from lesion_edge.runs.rows import as_cell

# The byte-order mark is how Excel learns that a name is UTF-8.
_ENCODING, _START = "utf-8-sig", "model,image,seen_in,"


def check_csv_path(path: Path) -> None:
    if path.suffix.lower() != ".csv":
        raise UsageError("--csv takes a name that ends in .csv")
    if path.exists() and not path.read_bytes().startswith(_START.encode(_ENCODING)):
        raise UsageError(f"{path} is not an earlier table of scores, so it will not be replaced")


def write_csv(path: Path, evaluation: Evaluation) -> None:
    by_class = (each.by_class for scores in evaluation.results for each in scores.images.values())
    rows = [
        row | {f"dice_{each.name}": counts.ratios()["dice"] for each, counts in classes.items()}
        for row, classes in zip(evaluation.table(), by_class, strict=True)
    ]
    columns = list(dict.fromkeys(column for row in rows for column in row))
    (table := csv.writer(text := StringIO())).writerow(map(as_cell, columns))
    table.writerows(
        [row[c] if c == "image" else as_cell(row.get(c)) for c in columns] for row in rows
    )
    write_atomically(path, text.getvalue().encode(_ENCODING, "surrogateescape"))
