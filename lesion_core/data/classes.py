"""Which of the labelled classes are lesions."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from lesion_core.errors import UsageError, list_some
from lesion_core.io.files import fold_name
from lesion_core.io.labels.shapes import Annotation


def of_chosen_classes(annotations: list[Annotation], classes: Iterable[str]) -> list[Annotation]:
    """A ruler may be labelled beside the lesions, so several classes need the user's word."""
    chosen = {fold_name(name) for name in classes}
    by_format: dict[str, Counter[str]] = defaultdict(Counter)
    for annotation in annotations:
        by_format[annotation.format].update(
            fold_name(s.name) for s in annotation.shapes if not s.erases
        )
    used = sum(by_format.values(), Counter[str]())
    listing = list_some([f"{name!r} ({count})" for name, count in used.most_common()], 12)
    if "all" in chosen or not (chosen or any(len(names) > 1 for names in by_format.values())):
        return annotations
    if not chosen:
        raise UsageError(
            f"the labels have several classes: {listing}; "
            "name each one that is lesion with --class, or give --class all"
        )
    if unknown := sorted(chosen - used.keys()):
        raise UsageError(f"no label has the class {unknown[0]!r}; they have {listing or 'none'}")
    return [
        replace(d, shapes=tuple(s for s in d.shapes if s.erases or fold_name(s.name) in chosen))
        for d in annotations
    ]
