"""Exports object detectors, for images of any size."""

from pathlib import Path

import exporters
import torch
import torchvision
import transformers
from exporters import Adapter, Signature
from torch import nn


def detr(path: Path) -> None:
    mask = torch.ones(2, 200, 264, dtype=torch.int64)
    # A tracer that saw no padding could leave the mask out.
    mask[0, :, 200:] = 0
    signature = Signature(
        {
            "pixel_values": (torch.zeros(2, 3, 200, 264), {0: "batch", 2: "height", 3: "width"}),
            "pixel_mask": (mask, {0: "batch", 1: "height", 2: "width"}),
        },
        {"logits": {0: "batch"}, "pred_boxes": {0: "batch"}},
    )
    model = transformers.DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
    exporters.torchscript(Adapter(model, signature), signature, path)


class OneImage(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        [found] = self.model([image])
        return found["boxes"], found["labels"], found["scores"], found["masks"]


def standardize(layer: nn.Module, mean: float, deviation: float) -> None:
    """At its next call, a layer rescales its weights so that its output has these statistics."""

    def rescale(_: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> torch.Tensor:
        hook.remove()
        others = [axis for axis in range(output.dim()) if axis != 1]
        centre = output.mean(others, keepdim=True)
        scale = deviation / (output - centre).std()
        layer.weight *= scale
        layer.bias.copy_((layer.bias - centre.flatten()) * scale + mean)
        return layer(*inputs)

    hook = layer.register_forward_hook(rescale)


def maskrcnn(path: Path) -> None:
    """torchvision's architecture with random weights that behave like trained ones.

    As initialised, every box has nearly the same score, so rounding alone would decide which are
    kept. Here scores are far apart, boxes move off their anchors, and masks have both extremes.
    """
    torch.manual_seed(0)
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(
        weights_backbone=None,
        num_classes=5,
        min_size=224,
        max_size=320,
        rpn_pre_nms_top_n_test=100,
        rpn_post_nms_top_n_test=30,
        box_score_thresh=0.6,
        box_detections_per_img=8,
    ).eval()
    for name, layer in model.backbone.named_modules():
        if isinstance(layer, nn.BatchNorm2d):
            # Weak residual branches keep 50 random layers from amplifying rounding errors.
            layer.weight.uniform_(*((0.1, 0.3) if name.endswith("bn3") else (0.5, 1.5)))
            layer.bias.normal_(0.0, 0.2)
            layer.momentum = 1.0  # The statistics become those of the one batch below.
    image = torch.rand(3, 240, 300)
    model.backbone.train()(model.transform([image])[0].tensors)
    standardize(model.rpn.head.cls_logits, -2.0, 1.0)
    standardize(model.rpn.head.bbox_pred, 0.0, 0.04)
    standardize(model.roi_heads.box_predictor.cls_score, 0.0, 1.0)
    standardize(model.roi_heads.box_predictor.bbox_pred, 0.0, 0.3)
    standardize(model.roi_heads.mask_predictor.mask_fcn_logits, 0.0, 2.0)
    network = OneImage(model).eval()
    network(image)

    found = {0: "detections"}
    signature = Signature(
        {"image": (image, {1: "height", 2: "width"})},
        {
            "boxes": found,
            "labels": found,
            "scores": found,
            "masks": found | {2: "height", 3: "width"},
        },
    )
    exporters.torchscript(network, signature, path)


if __name__ == "__main__":
    exporters.main(detr, maskrcnn)
