"""The shape of a Mask R-CNN. The defaults are the paper's, which are torchvision's."""

from typing import Literal

from lesion_core.spec.records import Record


class DetectorConfig(Record):
    encoder: str = "resnet50.a1_in1k"
    blocks_per_stage: int | None = None  # None keeps them all
    attention: Literal["blocks", "stages", "none"] = "blocks"
    frozen_norms: bool = True  # batches of 2 are too small to learn them
    coco: bool = True  # start from COCO's detector where it can be downloaded

    width: int = 256  # of the pyramid and the mask head
    finest_level: int = 2  # level n has a stride of 2^n
    level_4_side: int = 224  # the side of a box that is pooled from level 4
    anchor_strides: tuple[float, ...] = (8,)  # anchors' sides, in strides of their level
    anchor_overlaps: tuple[float, float] = (0.7, 0.3)  # lesion above, background below
    box_head_width: int = 1024
    mask_layers: int = 4
    mask_context: float = 0  # skin that the mask head sees on each side, as a fraction of the box

    candidates: int = 1000  # proposals before suppression
    proposals: int = 200  # and after it
    max_lesions: int = 32
    classes: int = 1

    training_anchors: int = 256
    training_proposals: int = 2000
    training_boxes: int = 512
    positive_share: float = 0.25
    training_masks: int = 128


EDGE = DetectorConfig(
    encoder="resnet18.a1_in1k",
    blocks_per_stage=1,
    frozen_norms=False,
    coco=False,
    width=64,
    finest_level=3,
    level_4_side=64,
    anchor_strides=(2, 3),
    anchor_overlaps=(0.55, 0.35),
    box_head_width=256,
    mask_layers=3,
    mask_context=0.2,
    candidates=192,
    proposals=24,
    max_lesions=16,
    training_anchors=64,
    training_proposals=64,
    training_boxes=24,
    positive_share=0.5,
    training_masks=2,
)
