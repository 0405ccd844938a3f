"""Which of the labelled classes are lesions, and the value of each in label maps."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from lesion_core.data.labelled import Label, MaskFile
from lesion_core.errors import UsageError, list_some
from lesion_core.io.labels import yolo
from lesion_core.io.labels.label_class import LabelClass, class_key, declared_as
from lesion_core.io.labels.mask_encoding import MaskEncoding, MaskLegend
from lesion_core.io.labels.mask_pixels import WHITE
from lesion_core.io.labels.shapes import Annotation
from lesion_core.types.label_map import IGNORED, LESION, LesionClass

# If this many masks, from all over a set, are black and white, the others are not read until they
# are needed. One that then holds another class is an error.
_SURVEYED = 200
_ALL = "all"


@dataclass(frozen=True)
class ClassChoice:
    """The classes of a set of labels, as `--class` and `--keep-classes` leave them."""

    classes: tuple[LesionClass, ...]
    values: Mapping[str, int]  # by the key of each chosen class
    encoding: MaskEncoding
    named: Mapping[tuple[str, LabelClass], LabelClass]  # by format and class, from the class files

    @classmethod
    def of(
        cls,
        labels: Sequence[Label],
        asked: Sequence[str] = (),
        keep: bool = False,
        declared: Sequence[LabelClass] = (),
    ) -> ClassChoice:
        """A ruler may be labelled beside the lesions, so several classes need the user's word."""
        masks = [path for label in labels if isinstance(label, MaskFile) for path in label.paths]
        keep_255 = any(text.partition("=")[0].strip() == str(WHITE) for text in asked)
        legend = (
            MaskLegend.of(masks, declared, keep_255) if asked or keep else _sampled(masks, declared)
        )
        selectors = [text for text in asked if class_key(text) != _ALL]
        takes_all = len(selectors) < len(asked) or not asked
        if legend.could_have_void and not (takes_all or keep_255):
            legend = legend.with_255_as_void()
        drawn = _drawn_classes(labels)
        named = {(f, c): _named(c, f, declared) for f, counts in drawn.items() for c in counts}
        by_format: dict[str, Counter[LabelClass]] = defaultdict(Counter)
        for (format_, found_class), label_class in named.items():
            if label_class.is_foreground:
                by_format[format_][label_class] += drawn[format_][found_class]
        has_several = any(len({c.key for c in found}) > 1 for found in by_format.values())
        found = sum(by_format.values(), legend.counts)
        if not asked and legend.could_have_void and not legend.numbers_instances:
            raise UsageError(
                f"the masks have several values: {_listing(legend.counts)}; if 255 is lesion too, "
                "give --class all; if it marks pixels to ignore, name the others with --class"
            )
        if not (asked or keep) and (has_several or legend.has_several_classes):
            raise UsageError(
                f"the labels have several classes: {_listing(found)}; name each one that is lesion "
                "with --class, merge them with --class all, or give --keep-classes"
            )
        # The one class of plain masks is the lesion, whatever the shapes beside them call it.
        plain = [c for c in legend.counts if len(legend.counts) == 1 and c.is_unnamed]
        names = {c.key: " ".join(c.name.split()) for c in found if takes_all or c in plain}
        names |= {c.key: LESION.name for c in plain if c.number in (1, WHITE, None)}
        for text in selectors:
            names |= _selected(text, found, names)
        if keep and plain and len(others := names.keys() - {plain[0].key}) == 1:
            names[plain[0].key] = names[others.pop()]
        classes = _numbered(found, names) if keep and names else {}
        values = {key: classes.get(class_key(name), LESION).value for key, name in names.items()}
        encoding = legend.encoding(lambda found: values.get(found.key, 0))
        return cls(tuple(sorted(classes.values())) or (LESION,), values, encoding, named)

    def apply(self, label: Label) -> Label:
        """The label with only the chosen classes, each with its value."""
        return (
            replace(label, encoding=self.encoding)
            if isinstance(label, MaskFile)
            else self._of_shapes(label)
        )

    def _of_shapes(self, annotation: Annotation) -> Annotation:
        shapes = []
        for shape in annotation.shapes:
            found = self.named[annotation.format, shape.label_class]
            if not found.is_foreground or found.key in self.values:
                shapes.append(
                    replace(shape, label_class=found, value=self.values.get(found.key, 0))
                )
        return replace(annotation, shapes=tuple(shapes))


def _sampled(masks: Sequence[Path], declared: Sequence[LabelClass]) -> MaskLegend:
    if len(masks) > _SURVEYED:
        sample = [masks[number * len(masks) // _SURVEYED] for number in range(_SURVEYED)]
        legend = MaskLegend.of(sample, declared)
        if [found.number for found in legend.counts] == [WHITE] and len(legend.classes) == 2:
            return legend
    return MaskLegend.of(masks, declared)


def _drawn_classes(labels: Iterable[Label]) -> dict[str, Counter[LabelClass]]:
    """By format, since two tools may each have their own name for the one class."""
    by_format: dict[str, Counter[LabelClass]] = defaultdict(Counter)
    for label in labels:
        if isinstance(label, Annotation):
            classes = (shape.label_class for shape in label.shapes)
            by_format[label.format].update(classes)
    return by_format


def _named(found: LabelClass, format_: str, declared: Sequence[LabelClass]) -> LabelClass:
    """YOLO's classes get their names from the class files, and named ones their values."""
    if format_ != yolo.FORMAT or found.number is None:
        return next((found._replace(value=c.value) for c in declared if c.key == found.key), found)
    if not (entry := declared_as(c for c in declared if c.number == found.number)):
        return found
    return found._replace(name=entry.name, value=LabelClass.named(entry.name).value or found.value)


def _selected(text: str, found: Counter[LabelClass], names: Mapping[str, str]) -> dict[str, str]:
    """The key and name of what `--class TEXT` chooses. `1=fibrin` names the class too."""
    for selector, _, new_name in ((text, "", ""), text.partition("=")):
        key = class_key(selector)
        named = [c for c in found if key in (c.key, class_key(names.get(c.key, c.name)))]
        if chosen := named or [c for c in found if c.has_code(selector)]:
            return {c.key: " ".join((new_name or names.get(c.key, c.name)).split()) for c in chosen}
    raise UsageError(f"no label has the class {selector!r}; they have {_listing(found) or 'none'}")


def _numbered(found: Iterable[LabelClass], names: Mapping[str, str]) -> dict[str, LesionClass]:
    """By the key of their new names. Classes keep their own values if those fit a palette."""
    spelling: dict[str, str] = {}
    own: dict[str, int | None] = {}
    for source in sorted(found, key=lambda c: (c.value is None, c.value or 0, c.key, c.name)):
        if source.key in names:
            name = names[source.key] or LESION.name
            spelling.setdefault(class_key(name), name)
            own.setdefault(class_key(name), source.value)
    if len(own) >= IGNORED:
        raise UsageError(f"{len(own)} classes cannot be kept: the most is {IGNORED - 1}")
    given = [value for value in own.values() if value is not None]
    if len(set(given)) < len(given) or not all(0 < value < IGNORED for value in given):
        own, given = dict.fromkeys(own), []
    free = (value for value in count(1) if value not in given)
    return {key: LesionClass(value or next(free), spelling[key]) for key, value in own.items()}


def _listing(found: Counter[LabelClass]) -> str:
    counts: Counter[str] = Counter()
    spelling: dict[str, str] = {}
    for source, number in found.most_common():
        counts[spelling.setdefault(source.key, source.name.strip().lower())] += number
    return list_some([f"{name!r} ({number})" for name, number in counts.most_common()], 12)
