"""The bundled models on ISIC 2017, against what their model folders claim."""

import numpy as np
import pytest

from lesion_core.data import Dataset
from lesion_core.io.images import read_rgb
from lesion_core.types.masks import lesion_boxes
from lesion_edge import Segmenter, score_image

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def validation(real_data):
    return Dataset(real_data / "isic2017").labelled("val")


def means(segmenter, pairs, true_boxes=False):
    def scores(pair):
        boxes = lesion_boxes(pair.mask()) if true_boxes or segmenter.spec.needs_prompt else None
        return score_image(segmenter(pair.image, boxes).mask, pair.mask())[1]

    rows = list(map(scores, pairs))
    return {metric: np.mean([row[metric] for row in rows]) for metric in rows[0]}


@pytest.mark.parametrize("name", ["fast", "full", "dsca"])
def test_the_deployed_model_scores_what_training_measured(name, real_data, validation):
    segmenter, phones = (
        Segmenter(name, threads=1),
        Dataset(real_data / "pad-ufes-20").labelled("val"),
    )
    claimed = segmenter.spec.scores["validation_jaccard"]
    assert means(segmenter, validation + phones)["jaccard"] == pytest.approx(claimed, abs=0.002)


def test_a_bundled_model_has_the_test_score_that_it_claims(bundled, real_data):
    scored = means(bundled, Dataset(real_data / "isic2017").labelled("test"))
    assert scored["jaccard"] == pytest.approx(bundled.spec.scores["test_jaccard"], abs=0.001)


def test_the_weak_branch_beats_the_ellipse(validation):
    branch, ellipse = (Segmenter("weak", refine={"stop_after": s}) for s in ("crf", "ellipse"))
    assert means(branch, validation)["dice"] > means(ellipse, validation)["dice"]
    assert means(branch, validation, true_boxes=True)["dice"] > 0.92


@pytest.mark.xfail(strict=True, reason="the bundled fast is 0.016 lower on them: see its card")
def test_originals_score_like_their_small_copies(fast, real_data, validation):
    originals = Dataset(real_data / "isic2017-originals").labelled(None)
    names = {pair.image.name for pair in originals}
    copies = [pair for pair in validation if pair.image.name in names]
    assert means(fast, originals)["jaccard"] == pytest.approx(
        means(fast, copies)["jaccard"], abs=0.01
    )


def test_plain_corners_come_back_empty(bundled, validation):
    corners = [
        read_rgb(pair.image).pixels[:64, :85]
        for pair in validation
        if not pair.mask()[:64, :85].any()
    ]
    assert np.mean([not bundled(corner).lesions for corner in corners]) > 0.85
