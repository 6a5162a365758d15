"""Reads four pictures of text, with RapidOCR."""

import json

from PIL import Image, ImageDraw
from rapidocr import RapidOCR

read = RapidOCR(params={"Global.log_level": "error"})
lines = []
for number in range(4):
    page = Image.new("RGB", (900 + 40 * number, 600), "white")
    text = "\n".join(f"Page {number}, line {line}: she sells sea shells." for line in range(10))
    ImageDraw.Draw(page).multiline_text((20, 20), text, "black", spacing=28, font_size=28)
    result = read(page)
    lines += zip(result.txts, result.scores, strict=True)
print(json.dumps(lines))
