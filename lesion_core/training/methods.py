"""The registry: a new network is one module and one entry here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from lesion_core.errors import UsageError
from lesion_core.nets import dsca
from lesion_core.nets.base import Network
from lesion_core.nets.baselines import LibraryNet
from lesion_core.nets.fast import FastNet
from lesion_core.nets.prompt import PromptNet
from lesion_core.nets.rcnn.config import EDGE, DetectorConfig
from lesion_core.nets.rcnn.network import Detector, MaskRCNN
from lesion_core.nets.vit import VitNet
from lesion_core.spec.model import LabelKind, PipelineKind
from lesion_core.training.recipe import Recipe
from lesion_core.types.geometry import Size


@dataclass(frozen=True)
class Method:
    build: Callable[..., Network]
    pipeline: PipelineKind
    labels: LabelKind
    presets: dict[str, Recipe]  # the first is the default
    also_starts_from: tuple[str, ...] = ()  # other methods, whose networks share its layers
    prompt_model: Literal["prompt"] | None = None
    pretrained_model: str | None = None  # the bundled one that a few photos start from


_FAST = Recipe(
    network={"encoder": "mobilenetv3_large_100.ra_in1k", "region_scores": True},
    input_size=Size(192, 192),
    epochs=40,
    min_steps=600,
    batch_size=16,
    learning_rate=1.5e-3,
    cooldown=0.28,
    weight_decay=0.05,
)
_FEW = _FAST.model_copy(
    update={"min_steps": 2000, "pixel_budget": 6 * 10**8, "batch_size": 8, "learning_rate": 2.5e-3}
)
_PROMPT = Recipe(
    network={"encoder": _FAST.network["encoder"]},
    input_size=Size(128, 128),
    epochs=30,
    min_steps=400,
    batch_size=20,
    learning_rate=1.2e-3,
    weight_decay=0.05,
    synthetic=0.1,
)


_VIT = Recipe(
    network={"encoder": "vit_small_patch14_reg4_dinov2.lvd142m", "grid": [16, 16]},
    input_size=Size(224, 224),
    epochs=12,
    min_steps=450,
    pixel_budget=9 * 10**7,
    batch_size=4,
    learning_rate=1.2e-3,
    weight_decay=0.05,
)


def _with_general(recipe: Recipe, **changes: float) -> dict[str, Recipe]:
    """`general` is a long run on a GPU, for a model that will meet images unlike its own."""
    long = {"epochs": 320, "views_per_image": 8, "batch_size": 64, "learning_rate": 2e-3}
    return {"edge": recipe, "general": recipe.model_copy(update=long | changes)}


_FAST_PRESETS = _with_general(_FAST, synthetic=0.12) | {"few": _FEW}
_DSCA = {
    "edge": Recipe(
        network=dsca.EDGE.model_dump(mode="json"),
        input_size=Size(160, 128),
        epochs=80,
        min_steps=1500,
        batch_size=8,
        learning_rate=2e-3,
        cooldown=0.75,
        weight_decay=0.05,
    ),
    "paper": Recipe(
        network=dsca.DscaConfig().model_dump(mode="json"),
        input_size=Size(256, 256),
        epochs=300,
        batch_size=8,
        learning_rate=1e-4,
        weight_decay=1e-8,
        optimiser="adam",
        schedule="halving",
        augmentation="tilts",
        averaging=0,
    ),
}


def _baseline(architecture: str) -> Method:
    network = {"architecture": architecture, "encoder": "resnet18.a1_in1k"}
    recipe = _FAST.model_copy(update={"network": network, "batch_size": 8, "learning_rate": 1e-3})
    return Method(LibraryNet, "dense", "masks", {"edge": recipe})


def _rcnn_presets(attention: str) -> dict[str, Recipe]:
    return {
        "edge": Recipe(
            network=EDGE.model_dump() | {"attention": attention},
            input_size=Size(160, 128),
            epochs=20,
            min_steps=600,
            batch_size=8,
            learning_rate=1e-3,
            weight_decay=0.05,
            cooldown=0.5,
        ),
        "paper": Recipe(
            network=DetectorConfig().model_dump() | {"attention": attention},
            input_size=Size(768, 768),
            epochs=60,
            batch_size=2,
            learning_rate=1e-3,
            weight_decay=1e-4,
            optimiser="adam",
            schedule="constant",
            augmentation="turns",
            averaging=0,
        ),
    }


METHODS = {
    "fast": Method(
        FastNet, "dense", "masks", _FAST_PRESETS, ("prompt",), "prompt", pretrained_model="fast"
    ),
    "fast-weak": Method(FastNet, "dense", "boxes", _FAST_PRESETS, pretrained_model="fast-weak"),
    "prompt": Method(PromptNet, "prompt", "masks", _with_general(_PROMPT, synthetic=0.6)),
    "full": Method(MaskRCNN, "instances", "masks", _rcnn_presets("blocks"), ("weak",)),
    "weak": Method(Detector, "boxes", "boxes", _rcnn_presets("blocks")),
    "dsca": Method(dsca.DscaNet, "dense", "masks", _DSCA),
    "vit": Method(VitNet, "dense", "masks", {"edge": _VIT}),
    "unet": _baseline("unet"),
    "deeplabv3plus": _baseline("deeplabv3plus"),
    "maskrcnn": Method(MaskRCNN, "instances", "masks", _rcnn_presets("none")),
}


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise UsageError(f"there is no method {name!r}; choose from {', '.join(METHODS)}")
    return METHODS[name]
