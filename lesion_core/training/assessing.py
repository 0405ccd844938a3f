"""What the validation images say of a trained model, and how a run ends by saying it."""

from collections.abc import Iterator
from pathlib import Path

from lesion_core.metrics.bootstrap import bootstrap_mean
from lesion_core.spec.model import ModelSpec
from lesion_core.training.calibration import calibrate
from lesion_core.training.recipe import Recipe
from lesion_core.training.run import Plan
from lesion_core.training.samples import SampleStore
from lesion_core.training.scoring import score, score_name, stored_pipeline
from lesion_core.training.weights import load_network
from lesion_core.types.image import RgbImage

_POOR_DICE = 0.65
_MIN_FOR_INTERVAL = 3  # images


def assess(folder: Path, validation: SampleStore, recipe: Recipe) -> ModelSpec:
    """Calibrate the model in `folder`, and give its validation Dice an interval."""
    spec = ModelSpec.read(folder)
    pipeline, changes = stored_pipeline(load_network(folder), spec), {}
    if not spec.needs_prompt:
        changes["calibration"] = calibrate(pipeline, validation, recipe)
    if len(spec.classes) == 1 and validation.count >= _MIN_FOR_INTERVAL:
        scores = score(pipeline, ((RgbImage.from_array(s.image), s) for s in validation))
        _, low, high = bootstrap_mean(scores.dice)
        name = score_name("validation", spec, "dice")
        changes["scores"] = spec.scores | {
            f"{name}_low": round(low, 4),
            f"{name}_high": round(high, 4),
        }
    (spec := spec.model_copy(update=changes)).write(folder)
    return spec


def verdict(spec: ModelSpec, plan: Plan) -> str:
    dice, jaccard = (score_name("validation", spec, metric) for metric in ("dice", "jaccard"))
    scores, interval = spec.scores, ""
    if f"{dice}_low" in scores:
        interval = f" (95% interval {scores[f'{dice}_low']:.2f} to {scores[f'{dice}_high']:.2f})"
    text = (
        f"validation Dice {scores[dice]:.3f}{interval}, Jaccard {scores[jaccard]:.3f}, "
        f"on {spec.training_data.validation_images} held-out images"
    )
    if spec.training_data.labels == "boxes":
        text += ", against masks made from their boxes"
    if plan.recipe.validated_epochs < plan.recipe.epochs:
        text += ", before they were trained on too"
    return text


def advice(spec: ModelSpec, plan: Plan) -> Iterator[str]:
    """Nothing, unless the score is poor."""
    if spec.scores[score_name("validation", spec, "dice")] >= _POOR_DICE:
        return
    yield "That score is poor: do not rely on this model yet. What helps, most likely first:"
    yield "- Look at the labels with `lesion-data check`, and mend those that are loose or missing."
    yield "- Label more photos with `lesion-demo --label`, above all those that it gets wrong."
    if spec.pipeline == "dense" and not plan.teacher:
        yield "- Give it photos that have no label, with --unlabelled-images."
    if spec.pipeline == "dense" and spec.method != "vit" and plan.labels == "masks":
        yield "- Try --method vit, which is slower and needs fewer images."
