"""Image models at their own tasks, beside ONNX Runtime."""

import json

import numpy as np
from PIL import Image
from real_models import SIGN_CENTRE, SIGN_RADIUS, Pair, count_compilations, needs, stop_sign
from sklearn.datasets import load_sample_image

from bench import models

IMAGENET = {"mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}


def pixels(image, mean, deviation):
    return ((np.asarray(image) / 255 - mean) / deviation).astype(np.float32).transpose(2, 0, 1)


def labels(name):
    config = json.loads(models.companion(name, "config.json").read_bytes())
    return {int(index): label for index, label in config["id2label"].items()}


@needs("vit")
def test_vit_names_images():
    images = [Image.fromarray(load_sample_image("china.jpg")), stop_sign()]
    batch = np.stack([pixels(image.resize((224, 224)), 0.5, 0.5) for image in images])
    [logits] = Pair.named("vit").run({"pixel_values": batch})
    assert [labels("vit")[best] for best in logits.argmax(axis=1)] == ["palace", "street sign"]


@needs("detr")
def test_detr_finds_a_stop_sign_with_and_without_padding():
    pair, image = Pair.named("detr"), stop_sign()
    for padding in [(0, 0), (0, 0)], [(0, 37), (0, 90)]:
        feeds = {
            "pixel_values": np.pad(pixels(image, **IMAGENET), [(0, 0), *padding])[None],
            "pixel_mask": np.pad(np.ones(image.size[::-1], dtype=np.int64), padding)[None],
        }
        [logits], [boxes] = pair.run(feeds)
        # The last class is "no object".
        [found] = np.flatnonzero(logits.argmax(axis=1) != logits.shape[1] - 1)
        assert labels("detr")[logits[found].argmax()] == "stop sign"
        expected = [*SIGN_CENTRE, 2 * SIGN_RADIUS, 2 * SIGN_RADIUS]
        np.testing.assert_allclose(boxes[found] * (image.size * 2), expected, atol=15)


def is_clear_cut(boxes, scores):
    """Whether there are detections, and rounding can neither reorder them nor move a mask.

    A mask is pasted into its box, grown by a 28th each way and then cut to whole pixels.
    """
    border = (boxes[:, 2:] - boxes[:, :2]) / 28
    edges = boxes + np.hstack([-border, border])
    return (
        len(scores) > 0
        and np.all(np.abs(edges - edges.round()) > 0.01)
        and np.all(-np.diff(scores) > 0.001)
    )


def clear_cut_feeds(peer, size):
    for seed in range(10):
        feeds = models.feeds("maskrcnn", image=size, seed=seed)
        if is_clear_cut(*peer.run(["boxes", "scores"], feeds)):
            return feeds
    raise AssertionError(f"no image of {size} gives clear detections")


@needs("maskrcnn")
def test_one_compilation_of_mask_rcnn_serves_twenty_sizes(tmp_path, monkeypatch):
    compilations = count_compilations(tmp_path, monkeypatch)
    pair, counts = Pair.named("maskrcnn"), set()
    for size in [(97 + 17 * i, 401 - 13 * i) for i in range(20)]:
        boxes, _, _, masks = pair.run(clear_cut_feeds(pair.peer, size))
        assert masks.shape == (len(boxes), 1, *size)
        assert masks.max() > 0.5
        counts.add(len(boxes))
    assert len(counts) > 2
    assert compilations() == 1
