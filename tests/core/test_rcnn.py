import pytest
import torch
from torch.nn import functional
from torchvision.models.detection import MaskRCNN_ResNet50_FPN_Weights, maskrcnn_resnet50_fpn
from torchvision.ops import MultiScaleRoIAlign, box_iou, nms

from lesion_core.nets.base import normalise
from lesion_core.nets.cbam import CBAM
from lesion_core.nets.rcnn import static_ops
from lesion_core.nets.rcnn.backbone import AttentionFPN
from lesion_core.nets.rcnn.coco import start_from_coco
from lesion_core.nets.rcnn.config import DetectorConfig
from lesion_core.nets.rcnn.network import MaskRCNN
from lesion_core.types.geometry import Size


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_cbam_computes_the_papers_equations():
    cbam, features = CBAM(32), torch.randn(2, 32, 9, 11)
    for weight in cbam.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    w0, w1 = (cbam.mlp[i].weight[..., 0, 0] for i in (0, 2))
    pooled = (features.flatten(2).mean(2), features.flatten(2).max(2).values)
    channel = sum((p @ w0.T).relu() @ w1.T for p in pooled).sigmoid()
    weighted = 2 * channel[..., None, None] * features
    across = torch.stack([weighted.mean(1), weighted.max(1).values], dim=1)
    spatial = functional.conv2d(across, cbam.spatial.weight, padding=3).sigmoid()
    torch.testing.assert_close(cbam(features), (2 * spatial * weighted, spatial))


@pytest.mark.parametrize("encoder", ["resnet18", "resnet50"])
@pytest.mark.parametrize("attention", ["blocks", "stages"])
def test_new_attention_leaves_the_encoders_features_alone(encoder, attention):
    backbone = AttentionFPN(DetectorConfig(encoder=encoder, attention=attention), False).eval()
    for norm in backbone.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(norm.weight, 0.5, 1)  # timm starts residual branches at zero
    images = torch.randint(256, (1, 64, 64, 3), dtype=torch.uint8)
    features = backbone(images)
    torch.testing.assert_close(features.deepest, backbone.body.forward_features(normalise(images)))
    assert len(features.attention) == 4


@pytest.mark.parametrize("threshold", [0.3, 0.7])
@pytest.mark.parametrize("count", [24, 1000])
def test_static_suppression_is_greedy_nms(threshold, count):
    centres = (torch.rand(5, 2) * 200)[torch.randint(5, (count,))] + torch.randn(count, 2) * 6
    halves = 20 + torch.rand(count, 2) * 15
    boxes = torch.cat([centres - halves, centres + halves], dim=1)
    iou = static_ops.overlaps(boxes)
    torch.testing.assert_close(iou, box_iou(boxes, boxes))
    expected = nms(boxes, -torch.arange(count).float(), threshold)
    kept = static_ops.suppress(iou, threshold)
    assert kept.nonzero()[:, 0].tolist() == expected.tolist()
    assert static_ops.best_kept(kept, kept, 3)[1].tolist() == expected[:3].tolist()


@pytest.mark.parametrize(("finest", "side"), [(2, 112), (3, 64)])
def test_static_pooling_is_multi_scale_roi_align(finest, side):
    size = Size(320, 256)
    levels = {str(n): torch.randn(1, 3, 256 >> n, 320 >> n) for n in range(finest, 6)}
    corners = (torch.rand(200, 2, 2) * (torch.tensor(size) - 32)).sort(1).values.flatten(1)
    on_the_edge = torch.tensor([[0, 0, 320, 256], [311, 247, 320, 256], [5, 5, 5, 5]])
    boxes = torch.cat([corners + torch.tensor([0, 0, 32, 32]), on_the_edge])
    library = MultiScaleRoIAlign(list(levels), 7, 2, canonical_scale=side)
    atlas = static_ops.stack_levels(list(levels.values()))
    torch.testing.assert_close(
        static_ops.pool_boxes(atlas, boxes, 7, size, finest, side),
        library(levels, [boxes], [(256, 320)]),
        atol=1e-4,
        rtol=0,
    )


def serve_coco(monkeypatch, download):
    monkeypatch.setattr(
        MaskRCNN_ResNet50_FPN_Weights, "get_state_dict", lambda *_, **__: download()
    )


@pytest.mark.slow
@pytest.mark.parametrize("old_names", [False, True])
def test_coco_weights_reach_every_layer_that_they_fit(monkeypatch, old_names):
    """A stand-in for the download: torchvision's own network, whose names the file has."""
    stock = maskrcnn_resnet50_fpn(weights_backbone=None).state_dict()
    stand_in = {name: torch.full_like(value, 7) for name, value in stock.items()}
    if old_names:  # as in the published file, which predates torchvision 0.13
        renames = {f"mask_head.{i}.0.": f"mask_head.mask_fcn{i + 1}." for i in range(4)}
        renames |= {f"_blocks.{i}.0.": f"_blocks.{i}." for i in range(4)}
        for new, old in (renames | {"head.conv.0.0.": "head.conv."}).items():
            stand_in = {name.replace(new, old): value for name, value in stand_in.items()}
    serve_coco(monkeypatch, lambda: stand_in)
    network = MaskRCNN()
    start_from_coco(network)
    untouched = {name for name, value in network.named_parameters() if (value != 7).any()}
    ours = (
        "backbone.attention.",
        "presence.",
        "roi_heads.box_predictor.",
        "roi_heads.mask_predictor.mask_fcn_logits.",
    )
    assert untouched == {name for name, _ in network.named_parameters() if name.startswith(ours)}


def test_without_the_download_the_user_is_told(monkeypatch, capsys):
    def refuse():
        raise OSError("no network")

    serve_coco(monkeypatch, refuse)
    start_from_coco(torch.nn.Identity())
    assert "starts from ImageNet" in capsys.readouterr().err
