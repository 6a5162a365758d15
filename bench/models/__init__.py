"""Downloads or exports the real models into a cache, and makes seeded inputs for them."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from bench import Feeds
from bench.models import applications, inputs, sources
from bench.models.mlp import Mlp
from bench.models.sources import Export, Hub, Source, Wheel
from bench.models.trees import Trees

MakeFeeds = Callable[[np.random.Generator, inputs.Sizes], Feeds]


@dataclass(frozen=True)
class Model:
    source: Source
    make_feeds: MakeFeeds
    #: What its task needs beside the network, by file name.
    companions: dict[str, Hub | Export] = field(default_factory=dict)
    #: The models whose files its export converts.
    made_from: tuple[str, ...] = ()


def _tokenizer(repository: str) -> dict[str, Hub | Export]:
    return {"tokenizer.json": Hub(repository, "tokenizer.json")}


def _text_files(repository: str) -> dict[str, Hub | Export]:
    names = "tokenizer.json", "tokenizer_config.json", "config.json"
    return {name: Hub(repository, name) for name in names}


def _labels(repository: str) -> dict[str, Hub | Export]:
    return {"config.json": Hub(repository, "config.json")}


_MINILM = "Xenova/all-MiniLM-L6-v2"
_BERT = "google-bert/bert-base-uncased"
_VIT = "google/vit-base-patch16-224"
_VOICE = Hub("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
_KOKORO = "onnx-community/Kokoro-82M-v1.0-ONNX"
_SMOLLM2_REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
_SMOLLM2 = inputs.Decoder(vocabulary=49152, layers=30, heads=3, width=64)
_TREES = Trees()
_MLP = Mlp((32, 64, 64, 10))


def _converted_minilm(function: str) -> Model:
    return Model(Export("convert.py", function), inputs.bert, _tokenizer(_MINILM), ("minilm",))


def _quantized(original: str, function: str, make_feeds: MakeFeeds) -> Model:
    return Model(Export("convert.py", function), make_feeds, made_from=(original,))


CATALOG = {
    "mlp": Model(_MLP, _MLP.feeds),
    "resnet50": Model(
        Export("vision.py", "resnet50"),
        inputs.classifier,
        {"capture.npz": Export("vision.py", "resnet50_capture")},
    ),
    "resnet50-dynamo": Model(Export("vision.py", "resnet50_dynamo"), inputs.classifier),
    "mobilenetv2": Model(Export("vision.py", "mobilenetv2"), inputs.classifier),
    "resnet50-qdq": _quantized("resnet50", "qdq", inputs.classifier),
    "mobilenetv2-trained": Model(Export("vision.py", "mobilenetv2_trained"), inputs.classifier),
    "mobilenetv2-qdq": _quantized("mobilenetv2-trained", "qdq", inputs.classifier),
    "vit": Model(
        Export("vision.py", "vit"), partial(inputs.classifier, name="pixel_values"), _labels(_VIT)
    ),
    "detr": Model(Export("detection.py", "detr"), inputs.detr, _labels("facebook/detr-resnet-50")),
    "maskrcnn": Model(Export("detection.py", "maskrcnn"), inputs.maskrcnn),
    "minilm": Model(Hub(_MINILM, "onnx/model.onnx"), inputs.bert, _tokenizer(_MINILM)),
    "minilm-int8": Model(
        Hub(_MINILM, "onnx/model_quantized.onnx"), inputs.bert, _tokenizer(_MINILM)
    ),
    "minilm-fp16": _converted_minilm("float16"),
    "minilm-q4": _converted_minilm("four_bit"),
    "minilm-fused": _converted_minilm("fused"),
    "bert": Model(
        Export("text.py", "bert"),
        inputs.bert,
        _tokenizer(_BERT) | {"capture.npz": Export("text.py", "bert_capture")},
    ),
    "bert-int8": _quantized("bert", "dynamic", inputs.bert),
    "bert-dynamo": Model(Export("text.py", "bert_dynamo"), inputs.bert, _tokenizer(_BERT)),
    "gpt2": Model(
        Export("text.py", "gpt2"),
        inputs.Decoder(vocabulary=50257, layers=12, heads=12, width=64),
        _text_files("openai-community/gpt2"),
    ),
    "smollm2": Model(
        Export("text.py", "smollm2"),
        _SMOLLM2,
        _text_files(_SMOLLM2_REPOSITORY),
    ),
    "smollm2-int4": Model(
        Export("builder.py", "smollm2_int4"), _SMOLLM2.as_built, _text_files(_SMOLLM2_REPOSITORY)
    ),
    "kokoro-int8": Model(Hub(_KOKORO, "onnx/model_quantized.onnx"), inputs.kokoro),
    "piper": Model(
        _VOICE, inputs.piper, {"config.json": Hub(_VOICE.repository, f"{_VOICE.file}.json")}
    ),
    "trees": Model(_TREES, _TREES.feeds),
    "whisper-decoder": Model(
        Export("speech.py", "whisper_decoder"),
        inputs.whisper_decoder,
        _tokenizer("openai/whisper-tiny"),
    ),
    "whisper-encoder": Model(
        Export("speech.py", "whisper_encoder"),
        inputs.whisper_encoder,
        {"speech.npz": Export("speech.py", "spoken_sentence")},
    ),
    "whisper-encoder-int8": _quantized("whisper-encoder", "dynamic", inputs.whisper_encoder),
}

REAL = tuple(name for name in CATALOG if name != "mlp")

#: Those that `./dev bench --trees` times.
TREES = (
    *("sklearn-forest", "sklearn-boosting"),
    *("xgboost-classifier", "lightgbm-regressor", "lightgbm-categories"),
)
CATALOG |= {name: Model(Export("trees.py", name.replace("-", "_")), inputs.table) for name in TREES}


def _phonemes() -> Feeds:
    return applications.piper(companion("piper", "config.json"))


def _speech() -> np.ndarray:
    return applications.speak(fetch("piper"), _phonemes())


def _kokoro() -> Feeds:
    return applications.kokoro(companion("kokoro", "tokenizer.json"))


#: The models that applications ship, which `./dev bench --apps` times, each with real inputs.
APPLICATIONS: dict[str, Callable[[], Feeds]] = {
    "silero": lambda: applications.voice_frame(_speech()),
    "silero-sequence": lambda: applications.voice_frames(_speech()),
    "magika": applications.source_file,
    "ocr-det": partial(applications.printed_text, 1, 736, 992),
    "ocr-cls": partial(applications.printed_text, 6, 48, 192),
    "ocr-rec": partial(applications.printed_text, 6, 48, 640),
    "piper": _phonemes,
    "kokoro": _kokoro,
    "kokoro-int8": _kokoro,
}
#: Rounding shifts the phases in these models' sound, so they are compared node by node.
CHAOTIC = ("piper", "kokoro", "kokoro-int8")

_SILERO, _RAPIDOCR = "silero-vad==6.3", "rapidocr==3.10.0"
CATALOG |= {
    name: Model(source, lambda *_, name=name: APPLICATIONS[name]())
    for name, source in [
        ("silero", Wheel(_SILERO, "*/silero_vad.onnx")),
        ("silero-sequence", Wheel(_SILERO, "*_16k_sequence.onnx")),
        ("magika", Wheel("magika==1.0.3", "*/standard_v3_3/model.onnx")),
        ("ocr-det", Wheel(_RAPIDOCR, "*_det_small.onnx")),
        ("ocr-cls", Wheel(_RAPIDOCR, "*_cls_mobile.onnx")),
        ("ocr-rec", Wheel(_RAPIDOCR, "*_rec_small.onnx")),
    ]
}
CATALOG["kokoro"] = Model(Hub(_KOKORO, "onnx/model.onnx"), inputs.kokoro, _tokenizer(_KOKORO))

#: Those that CI tests: one or more of each family. It has no time for the others.
IN_CI = (
    *("resnet50", "mobilenetv2"),  # Convolutional.
    "minilm",  # An encoder.
    "gpt2",  # A decoder with a cache.
    *("piper", "silero"),  # Speech.
    *("ocr-det", "ocr-cls", "magika"),  # Applications.
    "detr",  # Detection.
    *("trees", "xgboost-classifier", "lightgbm-categories"),
    *("minilm-int8", "minilm-fp16", "minilm-q4", "resnet50-qdq"),
)

#: Those that are quick to make and to run.
MODELS = ("resnet50", "mobilenetv2", "minilm")

#: Those that `./dev bench` times unless others are named, with any sizes of their own.
SUITE: dict[str, dict[str, int]] = {
    **{name: {} for name in (*MODELS, "bert", "vit", "whisper-encoder")},
    "gpt2": {"length": 1, "past": 256},
}


#: Those that `./dev bench --int8` times, each with its float32 original.
INT8 = {
    "minilm-int8": "minilm",
    "bert-int8": "bert",
    "whisper-encoder-int8": "whisper-encoder",
    "resnet50-qdq": "resnet50",
    "mobilenetv2-qdq": "mobilenetv2-trained",
}
FLOAT16 = {"minilm-fp16": "minilm"}


def available() -> list[str]:
    """The models that tests can have: all but the exports that are not made yet."""
    return [
        name
        for name, model in CATALOG.items()
        if not isinstance(model.source, Export) or path(name).exists()
    ]


def feeds(
    name: str,
    *,
    batch: int = 1,
    length: int = 128,
    past: int = 0,
    image: tuple[int, int] = (240, 320),
    padded: bool = False,
    seed: int = 0,
) -> Feeds:
    """Seeded inputs for a model.

    `length` counts tokens or phonemes, and `past` those already in a decoder's cache, so
    `length=1, past=256` is one step of decoding. `image` is a detector's height and width. With
    `padded`, each row of a model that takes a mask keeps at least one element and masks one.
    """
    sizes = inputs.Sizes(batch, length, past, image, padded)
    return CATALOG[name].make_feeds(np.random.default_rng(seed), sizes)


def path(name: str) -> Path:
    """Where a model is kept, whether or not it has been fetched."""
    return sources.folder() / f"{name}.onnx"


def fetch(name: str) -> Path:
    """The model's file, downloaded or exported first if the cache lacks it."""
    model = CATALOG[name]
    return sources.obtain(model.source, path(name), *map(fetch, model.made_from))


def companion(name: str, file: str) -> Path:
    """A file that goes with a model, such as its "tokenizer.json", fetched in the same way."""
    return sources.obtain(CATALOG[name].companions[file], sources.folder() / f"{name}.{file}")


def model_name(text: str) -> str:
    """An argparse type. Before Python 3.12, `choices` refuses an empty list of positionals."""
    if text not in CATALOG:
        raise argparse.ArgumentTypeError(f"no model '{text}'; choose from {', '.join(CATALOG)}")
    return text
