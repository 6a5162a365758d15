"""`glassine quantize` beside other quantisers, on pretrained models with real data."""
