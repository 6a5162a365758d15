"""Names what a photograph shows, with ViT.

    python classify_image.py vit.onnx vit.config.json photo.jpg

`./dev models vit` makes the model and its config, and prints where.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import glassine


def load_pixels(path: Path) -> np.ndarray:
    """A batch of one image, channels first, with values from -1 to 1."""
    image = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    pixels = np.asarray(image.resize((224, 224), Image.Resampling.BILINEAR), dtype=np.float32)
    return pixels.transpose(2, 0, 1)[None] / 127.5 - 1


def main() -> None:
    parser = argparse.ArgumentParser(description="Names what a photograph shows.")
    parser.add_argument("model", type=Path)
    parser.add_argument("config", type=Path)
    parser.add_argument("image", type=Path)
    args = parser.parse_args()

    session = glassine.InferenceSession(args.model)
    [[logits]] = session.run(["logits"], {"pixel_values": load_pixels(args.image)})

    labels = json.loads(args.config.read_bytes())["id2label"]
    odds = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5]:
        print(f"{odds[index] / odds.sum():6.1%}  {labels[str(index)]}")


if __name__ == "__main__":
    main()
