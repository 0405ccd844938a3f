"""Signs that the scores come from faulty masks, and say nothing of the model."""

from collections.abc import Iterator
from pathlib import Path

from lesion_core.errors import list_some
from lesion_core.metrics import Counts
from lesion_edge.evaluation.results import ModelScores

_FILLED_RIM = 0.9
_ADVICE = "the lesion must be the bright part"


def doubts_about(scores: ModelScores, is_model: bool) -> Iterator[str]:
    """A model may fill a frame, but does not write inverted files."""
    images = scores.images
    if not any(each.counts.tp + each.counts.fn for each in images.values()):
        yield "every reference is empty, so a score of 1 says only that nothing was outlined"
    if scores.per_class:  # one class may well be the skin around the others
        return
    rims = {image: (each.reference_rim, each.predicted_rim) for image, each in images.items()}
    opposed = [image for image, each in images.items() if _are_complements(each.counts)]
    for side, label in enumerate(["references", f"masks of {scores.name}"][: 2 - is_model]):
        inverted: list[Path] = [image for image in images if rims[image][side] > _FILLED_RIM]
        # One lesion may fill its frame, but not most.
        if len(inverted) <= len(images) / 2:
            inverted = [image for image in opposed if rims[image][side] > rims[image][1 - side]]
        if inverted:
            names = list_some([image.name for image in inverted])
            yield f"{len(inverted)} {label} look inverted, those for {names}: {_ADVICE}"


def _are_complements(counts: Counts) -> bool:
    """Either mask, inverted, has a Jaccard over one half with the other."""
    return min(counts.fp, counts.fn) > counts.tp + counts.tn
