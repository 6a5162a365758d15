"""The cases of the sweep, by family. A label names a model that has such a layer."""

from functools import partial

import numpy as np

from bench.sweep.case import Case, fed, stored

f32 = np.float32
TOKENS = 1, 128, 768
FEATURES = 1, 64, 112, 112


def conv(
    label: str,
    image: tuple[int, ...],
    outputs: int,
    size: int,
    stride: int = 1,
    dilation: int = 1,
    group: int = 1,
) -> Case:
    axes = len(image) - 1
    return Case(
        label,
        "Conv",
        fed(1, *image),
        stored(outputs, image[0] // group, *[size] * axes),
        stored(outputs),
        strides=[stride] * axes,
        dilations=[dilation] * axes,
        pads=[0 if size == stride else size // 2 * dilation] * 2 * axes,
        group=group,
    )


def transposed(label: str, image: tuple[int, ...], outputs: int, size: int, stride: int) -> Case:
    axes = len(image) - 1
    return Case(
        label,
        "ConvTranspose",
        fed(1, *image),
        stored(image[0], outputs, *[size] * axes),
        stored(outputs),
        strides=[stride] * axes,
        pads=[(size - stride) // 2] * 2 * axes,
    )


def recurrent(op: str, steps: int, batch: int, width: int, hidden: int, **more: object) -> Case:
    gates = hidden * {"LSTM": 4, "GRU": 3}[op]
    ways = 2 if more.get("direction") == "bidirectional" else 1
    return Case(
        f"{steps} steps of {batch} by {hidden}",
        op,
        fed(steps, batch, width),
        stored(ways, gates, width),
        stored(ways, gates, hidden),
        stored(ways, 2 * gates),
        hidden_size=hidden,
        **more,
    )


def resize(label: str, image: tuple[int, ...], scale: float, **attributes: object) -> Case:
    scales = f32([1, 1] + [scale] * (len(image) - 1))
    return Case(label, "Resize", fed(1, *image), None, scales, **attributes)


def unary(*ops: str, within: tuple[float, float] | None = None) -> list[Case]:
    return [Case("tokens", op, fed(*TOKENS, within=within)) for op in ops]


indices = partial(fed, dtype=np.int64)
octets = partial(fed, dtype=np.uint8, within=(0, 256))

FAMILIES: dict[str, list[Case]] = {
    "convolution": [
        conv("ResNet, 3x3", (128, 28, 28), 128, 3),
        conv("ResNet, 1x1", (512, 28, 28), 128, 1),
        conv("ResNet, 3x3 by 2", (128, 56, 56), 128, 3, stride=2),
        conv("U-Net, 3-D", (32, 16, 32, 32), 32, 3),
        conv("ESRGAN, to RGB", (64, 256, 256), 3, 3),
    ],
    "stem": [
        conv("ResNet", (3, 224, 224), 64, 7, stride=2),
        conv("YOLO", (3, 640, 640), 16, 3, stride=2),
        conv("ViT", (3, 224, 224), 768, 16, stride=16),
    ],
    "1-D convolution": [
        conv("Whisper", (80, 3000), 384, 3),
        conv("HiFi-GAN", (128, 8000), 128, 7),
        conv("HiFi-GAN, to sound", (32, 64000), 1, 7),
        conv("wav2vec", (1, 80000), 512, 10, stride=5),
    ],
    "dilated convolution": [
        conv("DeepLab", (256, 33, 33), 256, 3, dilation=6),
        conv("HiFi-GAN", (64, 16000), 64, 3, dilation=5),
    ],
    "grouped convolution": [
        conv("ResNeXt, groups of 4", (128, 56, 56), 128, 3, group=32),
        conv("ResNeXt, groups of 8", (256, 28, 28), 256, 3, group=32),
        conv("RegNet, groups of 24", (192, 28, 28), 192, 3, group=8),
        conv("ShuffleNet", (240, 28, 28), 60, 1, group=3),
    ],
    "depthwise convolution": [
        conv("MobileNet", (144, 56, 56), 144, 3, group=144),
        conv("EfficientNet, 5x5", (240, 28, 28), 240, 5, group=240),
        conv("ConvNeXt, 7x7", (96, 56, 56), 96, 7, group=96),
        conv("Conformer", (256, 500), 256, 31, group=256),
        conv("two filters a channel", (32, 56, 56), 64, 3, group=32),
    ],
    "transposed convolution": [
        transposed("U-Net", (128, 64, 64), 64, 2, 2),
        transposed("DBNet", (24, 184, 248), 24, 2, 2),
        transposed("DCGAN", (256, 16, 16), 128, 4, 2),
        transposed("HiFi-GAN", (256, 400), 128, 16, 8),
    ],
    "deformable convolution": [
        Case(
            "DCN",
            "DeformConv",
            fed(1, 64, 56, 56),
            stored(64, 64, 3, 3),
            fed(1, 18, 56, 56),
            None,
            fed(1, 9, 56, 56, within=(0, 1)),
            pads=[1] * 4,
        )
    ],
    "matrix product": [
        Case("BERT", "MatMul", fed(*TOKENS), stored(768, 3072)),
        Case("heads", "MatMul", fed(12, 128, 64), fed(12, 64, 128)),
        Case("classifier", "Gemm", fed(1, 2048), stored(1000, 2048), stored(1000), transB=1),
    ],
    "one row by a matrix": [
        Case("values", "MatMul", fed(1, 1024), fed(1024, 1024)),
        Case("heads", "MatMul", fed(12, 1, 512), fed(12, 512, 64)),
        Case("nearest neighbours", "Gemm", fed(1, 384), fed(10000, 384), transB=1),
    ],
    "Einsum": [
        Case(
            "heads", "Einsum", fed(1, 128, 12, 64), fed(1, 128, 12, 64), equation="bqhd,bkhd->bhqk"
        )
    ],
    "integer product": [
        Case(
            "BERT",
            "MatMulInteger",
            octets(128, 768),
            stored(768, 768, dtype=np.int8, within=(-60, 60)),
        ),
        Case(
            "ResNet",
            "ConvInteger",
            octets(1, 128, 28, 28),
            stored(128, 128, 3, 3, dtype=np.uint8, within=(0, 256)),
            pads=[1] * 4,
        ),
    ],
    "quantisation": [
        Case("tokens", "QuantizeLinear", fed(*TOKENS), f32(1 / 32), np.uint8(128)),
        Case("tokens", "DequantizeLinear", octets(*TOKENS), f32(1 / 32), np.uint8(128)),
        Case("tokens", "DynamicQuantizeLinear", fed(*TOKENS), outputs=3),
    ],
    "LSTM": [
        recurrent("LSTM", 100, 1, 128, 128),
        recurrent("LSTM", 80, 6, 288, 48, direction="bidirectional"),
        recurrent("LSTM", 50, 32, 512, 256),
    ],
    "GRU": [
        recurrent("GRU", 100, 1, 256, 256, linear_before_reset=1),
        recurrent("GRU", 50, 16, 128, 128),
    ],
    "Fourier": [
        Case("Whisper", "STFT", fed(1, 160000, 1), 160, f32(np.hanning(400)), 400),
        Case("Kokoro", "STFT", fed(1, 60000, 1), 5, f32(np.hanning(20)), 20),
        Case("speech", "DFT", fed(300, 512, 1), None, 1, onesided=1),
    ],
    "pooling": [
        Case(
            "ResNet", "MaxPool", fed(*FEATURES), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4
        ),
        Case("YOLO", "MaxPool", fed(1, 256, 20, 20), kernel_shape=[5, 5], pads=[2] * 4),
        Case("DenseNet", "AveragePool", fed(1, 128, 56, 56), kernel_shape=[2, 2], strides=[2, 2]),
        Case("ResNet", "GlobalAveragePool", fed(1, 2048, 7, 7)),
    ],
    "Resize": [
        resize(
            "FPN, nearest",
            (256, 40, 40),
            2,
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        ),
        resize("DeepLab, linear", (21, 65, 65), 8, mode="linear"),
        resize("a photograph, linear", (3, 1080, 1920), 0.25, mode="linear"),
        resize("cubic", (3, 256, 256), 2, mode="cubic"),
        resize("antialiased", (3, 512, 512), 0.4375, mode="linear", antialias=1),
    ],
    "GridSample": [
        Case("optical flow", "GridSample", fed(1, 64, 96, 96), fed(1, 96, 96, 2, within=(-1, 1))),
        Case("an image", "GridSample", fed(1, 3, 256, 256), fed(1, 256, 256, 2, within=(-1, 1))),
        Case(
            "Deformable DETR", "GridSample", fed(8, 32, 80, 80), fed(8, 300, 4, 2, within=(-1, 1))
        ),
    ],
    "Pad": [
        Case(mode, "Pad", fed(*FEATURES), [0, 0, 1, 1] * 2, mode=mode)
        for mode in ("constant", "reflect", "edge")
    ]
    + [Case("sound, reflect", "Pad", fed(1, 1, 160000), [0, 0, 200] * 2, mode="reflect")],
    "normalisation": [
        Case("BERT", "LayerNormalization", fed(*TOKENS), stored(768), stored(768)),
        Case("style transfer", "InstanceNormalization", fed(*FEATURES), stored(64), stored(64)),
        Case(
            "diffusion",
            "GroupNormalization",
            fed(1, 320, 32, 32),
            stored(320),
            stored(320),
            num_groups=32,
        ),
        Case(
            "DenseNet",
            "BatchNormalization",
            fed(*FEATURES),
            *[stored(64)] * 3,
            stored(64, within=(0.5, 2)),
        ),
        Case("AlexNet", "LRN", fed(1, 96, 54, 54), size=5),
        Case("embeddings", "LpNormalization", fed(128, 384)),
    ],
    "Softmax": [
        Case("attention", "Softmax", fed(12, 128, 128)),
        Case("OCR", "Softmax", fed(80, 6625)),
        Case("segmentation", "Softmax", fed(1, 21, 128, 128), axis=1),
        Case("a vocabulary", "LogSoftmax", fed(16, 32000)),
        Case("two classes", "Softmax", fed(10000, 2)),
    ],
    "reduction": [
        Case("rows", "ReduceMean", fed(*TOKENS), [2]),
        Case("columns", "ReduceSum", fed(*TOKENS), [1]),
        Case("channels", "ReduceMax", fed(*FEATURES), [1]),
        Case("rows", "ReduceL2", fed(*TOKENS), [2]),
        Case("a vocabulary", "ArgMax", fed(16, 32000), axis=1),
        Case("segmentation", "ArgMax", fed(1, 21, 128, 128), axis=1),
        Case("phases", "CumSum", fed(1, 9, 20000), 2),
    ],
    "arithmetic": [
        Case("residual", "Add", fed(*TOKENS), fed(*TOKENS)),
        Case("squeeze and excite", "Mul", fed(*FEATURES), fed(1, 64, 1, 1)),
        Case("tokens", "Div", fed(*TOKENS), fed(1, 128, 1, within=(1, 2))),
        Case("compression", "Pow", fed(*TOKENS, within=(0, 4)), f32(0.3)),
        Case("a mask", "Where", fed(*TOKENS, dtype=bool, within=(0, 1)), fed(*TOKENS), f32(0)),
        Case("to float16", "Cast", fed(*TOKENS), to=10),
    ],
    "activation": [
        *unary("Relu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Elu", "Softplus", "Mish"),
        Case("channels", "PRelu", fed(*FEATURES), stored(64, 1, 1)),
    ],
    "elementary function": [
        *unary("Exp", "Erf", "Sin", "Cos", "Atan"),
        *unary("Log", "Sqrt", within=(0.01, 100)),
    ],
    "Transpose": [
        Case("to channels last", "Transpose", fed(*FEATURES), perm=[0, 2, 3, 1]),
        Case("a photograph", "Transpose", fed(1, 640, 640, 3), perm=[0, 3, 1, 2]),
        Case("heads", "Transpose", fed(1, 128, 12, 64), perm=[0, 2, 1, 3]),
        Case("a matrix", "Transpose", fed(1024, 1024)),
        Case("pixel shuffle", "DepthToSpace", fed(*FEATURES), blocksize=2, mode="CRD"),
        Case("YOLO", "SpaceToDepth", fed(1, 3, 640, 640), blocksize=2),
    ],
    "copying": [
        Case("channels", "Concat", fed(*FEATURES), fed(*FEATURES), axis=1),
        Case("heads", "Split", fed(1, 128, 2304), outputs=3, axis=2, num_outputs=3),
        Case("every other pixel", "Slice", fed(*FEATURES), [0, 0], [112, 112], [2, 3], [2, 2]),
        Case("a mask", "Expand", fed(1, 1, 1, 512), [1, 12, 512, 512]),
        Case("anchors", "Tile", fed(1, 100, 256), [8, 1, 1]),
        Case("causal", "Trilu", fed(512, 512)),
    ],
    "indexing": [
        Case("embedding", "Gather", stored(30522, 384), indices(1, 512, within=(0, 30522))),
        Case(
            "boxes", "GatherElements", fed(1, 8400, 4), indices(1, 300, 4, within=(0, 8400)), axis=1
        ),
        Case("rows", "GatherND", fed(5000, 256), indices(1000, 1, within=(0, 5000))),
        Case("rows", "ScatterND", fed(5000, 256), np.arange(0, 5000, 5)[:, None], fed(1000, 256)),
        Case("classes", "OneHot", indices(2048, within=(0, 257)), 257, f32([0, 1])),
    ],
    "selection": [
        Case("a vocabulary", "TopK", fed(1, 50257), [50], outputs=2),
        Case("queries", "TopK", fed(1, 24000), [300], outputs=2),
        Case("a mask", "NonZero", fed(256, 256, dtype=np.int32, within=(0, 1.2))),
    ],
    "detection": [
        Case(
            "YOLO",
            "NonMaxSuppression",
            fed(1, 2000, 4, within=(0, 640)),
            fed(1, 20, 2000, within=(0, 1)),
            [100],
            f32([0.5]),
            f32([0.8]),
        ),
        Case(
            "Mask R-CNN",
            "RoiAlign",
            fed(1, 256, 50, 50),
            np.sort(np.random.default_rng(0).uniform(0, 50, (100, 2, 2)), 1)
            .reshape(100, 4)
            .astype(f32),
            [0] * 100,
            output_height=7,
            output_width=7,
            sampling_ratio=2,
        ),
    ],
    "ZipMap": [
        Case(f"{rows} rows", "ai.onnx.ml.ZipMap", fed(rows, 10), classlabels_int64s=range(10))
        for rows in (1, 1000)
    ],
    "classical models": [
        Case(
            "logistic regression",
            "ai.onnx.ml.LinearClassifier",
            fed(10000, 64),
            outputs=2,
            classlabels_ints=range(10),
            coefficients=np.sin(np.arange(640.0)).tolist(),
            intercepts=[0.0] * 10,
            post_transform="SOFTMAX",
        ),
        Case("features", "ai.onnx.ml.Scaler", fed(10000, 64), offset=[0.5] * 64, scale=[2.0] * 64),
        Case(
            "categories",
            "ai.onnx.ml.OneHotEncoder",
            indices(10000, 1, within=(0, 20)),
            cats_int64s=range(20),
        ),
    ],
}
