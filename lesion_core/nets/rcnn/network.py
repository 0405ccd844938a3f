"""The detector, with or without its mask head: parts, losses, and static inference."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.detection import faster_rcnn, mask_rcnn, roi_heads, rpn
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import MultiScaleRoIAlign, roi_align

from lesion_core.nets.base import Batch, Network, Targets, TorchGraph
from lesion_core.nets.convcrf import ConvCRF
from lesion_core.nets.losses import bce_jaccard_loss, class_loss
from lesion_core.nets.presence import global_pool, presence_head, presence_loss
from lesion_core.nets.rcnn import static_ops
from lesion_core.nets.rcnn.backbone import AttentionFPN
from lesion_core.nets.rcnn.coco import start_from_coco
from lesion_core.nets.rcnn.config import DetectorConfig
from lesion_core.spec.model import GraphSpec
from lesion_core.types.geometry import Size
from lesion_core.types.masks import label_lesions

_BOX_BINS, _MASK_BINS = 7, 14
_PROPOSAL_OVERLAP, _LESION_OVERLAP, _VOTER_OVERLAP = 0.7, 0.3, 0.5
_MIN_SIDE = 3


class Detector(Network):
    """Learns boxes. Its graphs are the weak pipeline's: the detector, and ConvCRF."""

    def __init__(self, pretrained: bool = False, **settings: Any) -> None:
        super().__init__()
        self.config = config = DetectorConfig(**settings)
        self.backbone = AttentionFPN(config, pretrained)
        self.rpn = _proposal_network(config)
        self.roi_heads = self._heads()
        self.presence = presence_head(self.backbone.deepest_channels)
        attention = () if config.attention == "none" else ("attention",)
        self.output_names = ("boxes", "scores", "presence", "features", *attention)
        if pretrained and config.coco:
            start_from_coco(self)

    def graphs(self, size: Size) -> dict[str, TorchGraph]:
        return super().graphs(size) | {"crf": ConvCRF().graph()}

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """One image's boxes, best first, in input pixels. Unused places are all zeros."""
        size = Size.of(images.shape[1:])
        pyramid, deepest, attention = self.backbone(images)
        atlas = static_ops.stack_levels(list(pyramid.values()))
        proposals, is_real = self._propose(pyramid, size)
        logits, boxes = self._refine(self.pool(atlas, proposals, _BOX_BINS, size), proposals, size)
        margins, order = (logits[:, 1] - logits[:, 0] - 100 * (1 - is_real)).topk(len(logits))
        boxes, scores = boxes[order], margins.sigmoid()

        iou = static_ops.overlaps(boxes)
        # Near-duplicates vote on where a box lies, which is steadier than the best of them alone.
        votes = (iou > _VOTER_OVERLAP).to(iou.dtype) * scores + 1e-6 * torch.eye(len(iou)).to(iou)
        boxes = votes @ boxes / votes.sum(1, keepdim=True)
        kept = static_ops.suppress(iou, _LESION_OVERLAP) * is_real[order]
        scores, places = static_ops.best_kept(scores, kept, self.config.max_lesions)
        boxes = boxes[places] * kept[places, None]

        maps = [
            functional.interpolate(m, attention[0].shape[2:], mode="bilinear") for m in attention
        ]
        presence = self.presence(global_pool(deepest)).flatten()
        return boxes, scores, presence, atlas, *([torch.cat(maps, dim=1)] if maps else [])

    def pool(self, atlas: Tensor, boxes: Tensor, bins: int, size: Size) -> Tensor:
        config = self.config
        return static_ops.pool_boxes(
            atlas, boxes, bins, size, config.finest_level, config.level_4_side
        )

    def loss(self, batch: Batch) -> Tensor:
        size = Size.of(batch.images.shape[1:])
        shapes = [(size.height, size.width)] * len(batch.images)
        targets = [_lesions_in(mask) for mask in batch.targets.masks]
        pyramid, deepest, _ = self.backbone(batch.images)
        # torchvision reads only the last two dimensions of the images.
        proposals, losses = self.rpn(
            ImageList(batch.targets.masks, shapes), _with_level_6(pyramid), targets
        )
        proposals, owners, labels, steps = self.roi_heads.select_training_samples(
            proposals, targets
        )
        pooled = self.roi_heads.box_roi_pool(pyramid, proposals, shapes)
        logits, deltas = self.roi_heads.box_predictor(self.roi_heads.box_head(pooled))
        has_lesion = logits.new_tensor([len(target["boxes"]) > 0 for target in targets])
        total = (
            sum(losses.values())
            + sum(roi_heads.fastrcnn_loss(logits.float(), deltas.float(), labels, steps))
            + presence_loss(
                self.presence(global_pool(deepest)), has_lesion, batch.targets.presence_is_known
            )
        )
        refined = self._decode(deltas.detach().float(), torch.cat(proposals), size)
        found = [
            (boxes[label > 0], owner[label > 0], target["masks"])
            for boxes, owner, label, target in zip(
                refined.split([len(p) for p in proposals]), owners, labels, targets, strict=True
            )
        ]
        return total + self._mask_loss(pyramid, found, batch.targets)

    def _mask_loss(
        self,
        pyramid: dict[str, Tensor],
        found: list[tuple[Tensor, Tensor, Tensor]],
        targets: Targets,
    ) -> Tensor | float:
        return 0

    def _heads(self) -> roi_heads.RoIHeads:
        config = self.config
        return roi_heads.RoIHeads(
            _pooler(config, _BOX_BINS),
            faster_rcnn.TwoMLPHead(config.width * _BOX_BINS**2, config.box_head_width),
            faster_rcnn.FastRCNNPredictor(config.box_head_width, num_classes=2),
            fg_iou_thresh=0.5,
            bg_iou_thresh=0.5,
            batch_size_per_image=config.training_boxes,
            positive_fraction=config.positive_share,
            bbox_reg_weights=None,
            score_thresh=0,
            nms_thresh=_LESION_OVERLAP,
            detections_per_img=config.max_lesions,
        )

    def _propose(self, pyramid: dict[str, Tensor], size: Size) -> tuple[Tensor, Tensor]:
        levels = list(_with_level_6(pyramid).values())
        logits, deltas = rpn.concat_box_prediction_layers(*self.rpn.head(levels))
        frame = ImageList(logits.new_empty(1, size.height, size.width), [(size.height, size.width)])
        (anchors,) = self.rpn.anchor_generator(frame, levels)
        _, best = logits[:, 0].topk(min(self.config.candidates, len(anchors)))
        boxes = _clip(self.rpn.box_coder.decode_single(deltas[best], anchors[best]), size)
        kept = static_ops.suppress(static_ops.overlaps(boxes), _PROPOSAL_OVERLAP)
        is_real, places = static_ops.best_kept(kept, kept, self.config.proposals)
        return boxes[places], is_real

    def _refine(self, pooled: Tensor, proposals: Tensor, size: Size) -> tuple[Tensor, Tensor]:
        logits, deltas = self.roi_heads.box_predictor(self.roi_heads.box_head(pooled))
        return logits, self._decode(deltas, proposals, size)

    def _decode(self, deltas: Tensor, proposals: Tensor, size: Size) -> Tensor:
        return _clip(self.roi_heads.box_coder.decode_single(deltas[:, 4:], proposals), size)


class MaskRCNN(Detector):
    """Learns boxes and masks together. The mask head is its own graph, run once per lesion."""

    def graphs(self, size: Size) -> dict[str, TorchGraph]:
        rows = sum(size.height >> level for level in range(self.config.finest_level, 6))
        features = torch.zeros(1, self.config.width, rows, size.width >> self.config.finest_level)
        inputs = {"features": features, "box": torch.zeros(1, 4)}
        outputs = ("logits", "covers", *["classes"] * (self.config.classes > 1))
        head = TorchGraph(
            _MaskGraph(self, size).eval(), inputs, outputs, GraphSpec(role="mask_head")
        )
        return Network.graphs(self, size) | {"mask": head}

    def with_context(self, boxes: Tensor, size: Size) -> Tensor:
        """The mask head looks beyond the box, so that a tight box does not cut the mask."""
        margin = (boxes[:, 2:] - boxes[:, :2]) * self.config.mask_context
        return _clip(boxes + torch.cat([-margin, margin], dim=1), size)

    def _heads(self) -> roi_heads.RoIHeads:
        heads, width = super()._heads(), self.config.width
        heads.mask_roi_pool = _pooler(self.config, _MASK_BINS)
        heads.mask_head = mask_rcnn.MaskRCNNHeads(width, [width] * self.config.mask_layers, 1)
        heads.mask_predictor = mask_rcnn.MaskRCNNPredictor(width, width, num_classes=1)
        # torchvision's start suits 91 classes; with one, it gives logits in the hundreds.
        nn.init.normal_(heads.mask_predictor.mask_fcn_logits.weight, std=0.001)
        # Beside the mask head, whose layers learn a lesion's shape and forget its colours.
        classes = self.config.classes
        heads.class_head = nn.ConvTranspose2d(width, classes, 4, 2, 1) if classes > 1 else None
        return heads

    def _mask_loss(
        self,
        pyramid: dict[str, Tensor],
        found: list[tuple[Tensor, Tensor, Tensor]],
        targets: Targets,
    ) -> Tensor:
        """On the refined boxes, which are what the mask head will be given in use."""
        size, windows, own_masks = Size.of(targets.masks.shape[1:]), [], []
        for boxes, owners, masks in found:
            chosen = torch.randperm(len(boxes))[: max(self.config.training_masks, len(masks))]
            windows.append(self.with_context(boxes[chosen], size))
            indexed = torch.cat([owners[chosen, None], windows[-1]], dim=1)
            own_masks.append(_mask_targets(masks[:, None], indexed))
        heads, own = self.roi_heads, torch.cat(own_masks)
        pooled = heads.mask_roi_pool(pyramid, windows, [(size.height, size.width)])
        logits = heads.mask_predictor(heads.mask_head(pooled))
        losses = bce_jaccard_loss(logits, own, _mask_targets(targets.counted, windows))
        loss = losses.sum() / max(1, len(losses))
        if (count := self.config.classes) > 1:
            classes = _mask_targets(targets.by_class(count), windows) * (own > 0)
            loss = loss + class_loss(heads.class_head(pooled), classes)
        return loss


def _mask_targets(maps: Tensor, windows: Tensor | list[Tensor]) -> Tensor:
    return roi_align(maps, windows, 2 * _MASK_BINS, aligned=True)


class _MaskGraph(nn.Module):
    def __init__(self, network: MaskRCNN, size: Size) -> None:
        super().__init__()
        # Under the network's own name, which is how the export finds the stored weights.
        self.roi_heads, self.size = network.roi_heads, size
        self.pool, self.with_context = network.pool, network.with_context

    def forward(self, features: Tensor, box: Tensor) -> tuple[Tensor, ...]:
        covers = self.with_context(box, self.size)
        pooled = self.pool(features, covers, _MASK_BINS, self.size)
        heads = self.roi_heads
        outputs = heads.mask_predictor(heads.mask_head(pooled)), covers
        return (*outputs, heads.class_head(pooled)) if heads.class_head else outputs


def _proposal_network(config: DetectorConfig) -> rpn.RegionProposalNetwork:
    levels = range(config.finest_level, 7)
    sides = tuple(tuple(n * 2**level for n in config.anchor_strides) for level in levels)
    anchors = rpn.AnchorGenerator(sides, ((0.5, 1.0, 2.0),) * len(levels))
    return rpn.RegionProposalNetwork(
        anchors,
        rpn.RPNHead(config.width, anchors.num_anchors_per_location()[0]),
        *config.anchor_overlaps,
        batch_size_per_image=config.training_anchors,
        positive_fraction=0.5,
        pre_nms_top_n={"training": config.training_proposals, "testing": config.candidates},
        post_nms_top_n={"training": config.training_proposals, "testing": config.proposals},
        nms_thresh=_PROPOSAL_OVERLAP,
    )


def _pooler(config: DetectorConfig, bins: int) -> MultiScaleRoIAlign:
    levels = [str(level) for level in range(config.finest_level, 6)]
    return MultiScaleRoIAlign(
        levels, bins, static_ops.SAMPLES_PER_BIN, canonical_scale=config.level_4_side
    )


def _with_level_6(pyramid: dict[str, Tensor]) -> dict[str, Tensor]:
    return pyramid | {"6": pyramid["5"][:, :, ::2, ::2]}


def _clip(boxes: Tensor, size: Size) -> Tensor:
    return torch.minimum(boxes.relu(), boxes.new_tensor([*size, *size]))


def _lesions_in(coverage: Tensor) -> dict[str, Tensor]:
    """One image's target, as torchvision takes it: each connected region is a lesion."""
    numbers, boxes = label_lesions((coverage > 127).cpu().numpy())
    boxes = {n: box for n, box in boxes.items() if min(box.width, box.height) >= _MIN_SIDE}
    owner, own = torch.from_numpy(numbers), torch.tensor(list(boxes)).view(-1, 1, 1)
    target = {
        "boxes": torch.tensor([box.corners for box in boxes.values()]).float().view(-1, 4),
        "labels": torch.ones(len(boxes), dtype=torch.int64),
        "masks": coverage.cpu() / 255 * ((owner == own) | (owner == 0)),
    }
    return {name: tensor.to(coverage.device) for name, tensor in target.items()}
