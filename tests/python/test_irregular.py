"""Selection, regions, sampling, transforms and random numbers, on seeded problems."""

import numpy as np
import onnx
import pytest
from graphs import BFLOAT16
from single_ops import Fixed, Op, sessions, strings

import glassine

f32, i64 = np.float32, np.int64


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def normal(rng):
    return lambda *shape: rng.standard_normal(shape).astype(f32)


def ints(*values):
    return np.array(values, i64)


@pytest.mark.parametrize("dtype", [f32, np.float64, np.float16, BFLOAT16, np.int8, np.uint64])
@pytest.mark.parametrize(("axis", "largest"), [(1, 1), (-1, 0)])
def test_top_k_keeps_ties_in_order(rng, dtype, axis, largest):
    x = rng.integers(0, 40, (3, 200, 90)).astype(dtype)
    op = Op("TopK", x, ints(1), outputs=2, opset=24, axis=axis, largest=largest)
    order = np.argsort(x.astype(i64) * (-1 if largest else 1), axis, kind="stable")
    for k in 0, 1, 7, 60, x.shape[axis]:
        best = order.take(range(k), axis)
        op.gives(np.take_along_axis(x, best, axis), best, on=(x, ints(k)))


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_ranks_nan_highest_in_long_rows(rng, largest):
    x = np.where(rng.random((9, 300)) < np.linspace(0, 1, 9)[:, None] ** 4, np.nan, rng.random(300))
    keys = np.nan_to_num(x, nan=2) * (-1 if largest else 1)
    best = np.argsort(keys, kind="stable")[:, :4]
    Op("TopK", x, Fixed([4]), outputs=2, largest=largest).gives(
        np.take_along_axis(x, best, 1), best
    )


def test_top_k_at_its_edges():
    x = np.array([0.0, np.nan, -np.inf, -0.0, np.inf, -np.nan], f32)
    op = Op("TopK", x, ints(6), outputs=2)
    op.gives(x[[1, 5, 4, 0, 3, 2]], ints(1, 5, 4, 0, 3, 2))
    op.gives(x[:0], ints(), on=(x[:0], ints(0)))
    op.fails("larger than the axis", x, ints(7)).fails("negative", x, ints(-1))
    Op("TopK", x[2:5], outputs=2, opset=9, k=2).like_onnxruntime()


@pytest.mark.parametrize("dtype", [bool, f32, np.uint8])
def test_non_zero(rng, dtype):
    op = Op("NonZero", rng.integers(0, 2, (3, 4, 5)).astype(dtype))
    for shape, bound in ((3, 4, 5), 2), ((2, 1, 9), 1), ((2, 0, 3), 2):
        x = rng.integers(0, bound, shape).astype(dtype)
        op.gives(np.array(np.nonzero(x)), on=(x,))


def test_non_zero_of_scalars_strings_and_constants():
    Op("NonZero", f32(np.nan)).gives(np.zeros((0, 1), i64))
    Op("NonZero", strings(["a", "", "0"])).gives(ints([0, 2]))
    Op("NonZero", Fixed([0, 3, 4])).gives(ints([1, 2]))


@pytest.mark.parametrize("axis", [{}, {"axis": 0}, {"axis": -2}])
@pytest.mark.parametrize("is_sorted", [0, 1])
def test_unique(rng, axis, is_sorted):
    x = rng.integers(-1, 1, (9, 7, 1)).astype(f32)
    op = Op("Unique", x, outputs=4, sorted=is_sorted, **axis).like_onnxruntime()
    op.like_onnxruntime(x[:, :2]).like_onnxruntime(x[:2])


def test_unique_strings_and_nothing():
    op = Op("Unique", strings(["é", "b", "", "b", "z"]), outputs=4).like_onnxruntime()
    op.gives(strings([]), ints(), ints(), ints(), on=(strings([]),))
    Op("Unique", np.array([np.nan, 1, np.nan], f32)).gives(np.array([1, np.nan], f32))


def test_compress(normal):
    x, keep = normal(3, 4, 2), np.array([True, False, True])
    op = Op("Compress", x, keep, axis=1).like_onnx().like_onnx(x, keep & False)
    op.fails("out of range", x, np.ones(5, bool))
    Op("Compress", strings([["a", "b"], ["c", "d"]]), keep).gives(strings(["a", "c"]))


def test_reverse_sequence(normal):
    x = normal(4, 3, 2)
    Op("ReverseSequence", x, ints(0, 4, 2)).like_onnxruntime().fails("range", x, ints(0, 5, 2))
    Op("ReverseSequence", x, ints(3, 1, 2, 0), batch_axis=0, time_axis=1).like_onnxruntime()


@pytest.mark.parametrize("centered", [0, 1])
def test_non_max_suppression(rng, centered):
    boxes = rng.random((2, 400, 4), f32)
    scores = rng.random((2, 5, 400), f32).round(2)
    limits = ints(2**63 - 1), f32([0.4]), f32([0.3])
    op = Op("NonMaxSuppression", boxes, scores, *limits, center_point_box=centered)
    op.like_onnxruntime().like_onnxruntime(boxes, scores, ints(3), f32([0]), f32([-1]))
    op.gives(np.zeros((0, 3), i64), on=(boxes[:, :0], scores[..., :0], *limits))
    op.fails("from 0 to 1", boxes, scores, ints(3), f32([2]), f32([0]))
    Op("NonMaxSuppression", boxes, scores).gives(np.zeros((0, 3), i64))


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("ratio", [0, 2])
@pytest.mark.parametrize("opset", [10, 16])
def test_roi_align(rng, normal, mode, ratio, opset):
    corners = np.sort(rng.uniform(-30, 60, (40, 2, 2)), 1).reshape(-1, 4).astype(f32)
    corners[0] = -700, -900, 800, 700
    x, images = normal(2, 21, 9, 13), rng.integers(0, 2, 40)
    sizes = {"output_height": 3, "output_width": 4, "spatial_scale": 0.3}
    op = Op("RoiAlign", x, corners, images, opset=opset, mode=mode, sampling_ratio=ratio, **sizes)
    op.like_onnxruntime().gives(np.zeros((0, 21, 3, 4), f32), on=(x, corners[:0], images[:0]))


def test_roi_align_on_absurd_regions(normal):
    x = normal(1, 1, 4, 4)
    corners = f32([[-1e30, -1e30, 1e30, 1e30], [0, 0, np.inf, 1], [np.nan, 0, 1, 1], [3, 3, 0, 0]])
    op = Op("RoiAlign", x, corners, ints(0, 0, 0, 0))
    op.gives(f32([0, np.nan, np.nan, 0]).reshape(4, 1, 1, 1))
    op.fails("batch index 1 is out of range", x, corners, ints(0, 1, 0, 0))


def test_max_roi_pool(rng, normal):
    regions = np.c_[rng.integers(0, 2, 30), rng.uniform(-9, 30, (30, 4))].astype(f32)
    x = normal(2, 5, 9, 13)
    Op("MaxRoiPool", x, regions, pooled_shape=[2, 3], spatial_scale=0.5).like_onnxruntime()


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("align", [0, 1])
def test_grid_sample(normal, mode, padding, align):
    x, grid = normal(2, 3, 5, 4), normal(2, 6, 7, 2) * 1.5
    op = Op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=align)
    op.like_onnxruntime().gives(np.zeros((2, 3, 0, 7), f32), on=(x, grid[:, :0]))


@pytest.mark.parametrize(("rank", "mode"), [(1, "cubic"), (3, "linear"), (4, "nearest")])
def test_grid_sample_of_other_ranks(normal, rank, mode):
    x, grid = normal(1, 2, *[3, 4, 2, 3][:rank]), normal(1, *[2] * rank, rank)
    Op("GridSample", x, grid, mode=mode).like_onnx()


def test_grid_sample_of_other_types():
    grid = f32([[[-1], [0.1], [9], [np.inf]]])
    words = strings([[["a", "b"]]])
    Op("GridSample", words, grid, mode="nearest").gives(strings([[["a", "b", "", ""]]]))
    levels = np.uint8([[[0, 255]]])
    Op("GridSample", levels, grid[:, :3], align_corners=1).gives(np.uint8([[[0, 140, 0]]]))


def test_deform_conv(normal):
    x, weights = normal(2, 4, 6, 5), Fixed(normal(6, 2, 3, 2))
    offsets, mask = normal(2, 24, 4, 4) * 2, normal(2, 12, 4, 4)
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    op = Op("DeformConv", x, weights, offsets, normal(6), mask, group=2, offset_group=2, **window)
    op.like_onnxruntime()


def test_deform_conv_with_whole_offsets_is_a_shifted_conv(normal):
    x, weights = normal(1, 2, 4, 5, 3), Fixed(normal(3, 2, 2, 2, 2))
    offsets = np.zeros((1, 8, 3, 3, 4, 2), f32)
    offsets[:, :, 1] = 1
    shifted = np.pad(x[:, :, :, 1:], [(0, 0)] * 3 + [(0, 1), (0, 0)])
    expected = Op("Conv", shifted, weights).runs()[1]
    Op("DeformConv", x, weights, offsets.reshape(1, 24, 3, 4, 2)).gives(*expected)


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("order", [0, 1])
def test_max_pool_indices(rng, rank, order):
    x = rng.integers(0, 4, (2, 3, 7, 6, 5)[: rank + 2]).astype(f32)
    window = {"kernel_shape": [3, 2, 2], "strides": [2, 1, 2], "dilations": [1, 2, 1]}
    window = {name: values[:rank] for name, values in window.items()}
    op = Op("MaxPool", x, outputs=2, pads=[1] * 2 * rank, storage_order=order, **window)
    op.like_onnxruntime()


@pytest.mark.parametrize("size", [6, 7])
def test_max_unpool_undoes_max_pool(normal, size):
    x, window = normal(2, 3, size, size), {"kernel_shape": [2, 2], "strides": [2, 2]}
    pooled, indices = Op("MaxPool", x, outputs=2, **window).runs()[0]
    expected = np.where(np.isin(np.arange(x.size), indices).reshape(x.shape), x, 0)
    shape = None if size == 6 else ints(*x.shape)
    op = Op("MaxUnpool", pooled, indices, shape, **window).gives(expected)
    op.fails("out of range", pooled, indices + x.size, *op.operands[2:])


def test_max_unpool_counts_in_the_output_shape_and_keeps_samples_apart(normal):
    x, indices = normal(2, 1, 2, 2), ints(5, 7, 13, 15, 21, 23, 29, 31).reshape(2, 1, 2, 2)
    expected = np.zeros((2, 1, 5, 5), x.dtype)
    for own, places, values in zip(expected, indices, x, strict=True):
        own.flat[places % 25] = values
    window = {"kernel_shape": [2, 2], "strides": [2, 2]}
    Op("MaxUnpool", x, indices, ints(2, 1, 5, 5), **window).gives(expected)


def test_col2im(normal):
    window = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}
    op = Op("Col2Im", normal(2, 18, 16), ints(6, 5), ints(3, 2), **window).like_onnxruntime()
    op.like_onnxruntime(normal(1, 4, 9), ints(4, 4), ints(2, 2))
    op.fails("one column for each block", normal(1, 4, 8), ints(4, 4), ints(2, 2))


def test_det(rng):
    op = Op("Det", np.zeros((1, 1, 1)))
    for shape in (3, 1, 1), (4, 9, 9), (2, 0, 0), (0, 2, 2):
        x = rng.standard_normal(shape)
        op.gives(np.linalg.det(x), on=(x,), tolerance=1e-12)
    x = np.array([np.diag([1e300, 1e300, 1e-300]), np.ones((3, 3)), np.diag([0, np.nan, 1])])
    op.gives(np.array([1e300, 0, np.nan]), on=(x,)).fails("square", np.ones((1, 2, 3)))


def as_pairs(z):
    return np.stack([z.real, z.imag], -1)


@pytest.mark.parametrize(
    ("inverse", "onesided", "transform"),
    [(0, 0, np.fft.fft), (1, 0, np.fft.ifft), (0, 1, np.fft.rfft), (1, 1, np.fft.irfft)],
)
def test_dft_of_every_kind_of_length(rng, inverse, onesided, transform):
    x = rng.standard_normal((2, 50, 3, 1 if transform is np.fft.rfft else 2))
    signal = x[..., 0] if x.shape[-1] == 1 else x[..., 0] + 1j * x[..., 1]
    op = Op("DFT", x, i64(1), Fixed(1), inverse=inverse, onesided=onesided)
    for length in [*range(1, 34), 58, 400, 512, 23 * 19 * 2, 10007]:
        z = transform(signal, length, 1)
        expected = z[..., None] if transform is np.fft.irfft else as_pairs(z)
        op.gives(expected, on=(x, i64(length)), tolerance=1e-13)
    op.fails("must be positive", x, i64(0))


def test_stft(normal):
    signal, window = normal(2, 300, 1), normal(40)
    op = Op("STFT", signal, i64(16), window)
    for step in 16, 7:
        frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], 40, 1)[:, ::step]
        op.gives(as_pairs(np.fft.rfft(frames * window)), on=(signal, i64(step), window))
    op.fails("must be positive", signal, i64(0), window)
    op.fails("shorter than a frame", signal[:, :39], i64(1), window)
    Op("STFT", normal(1, 50, 2), Fixed(5), None, Fixed(12), onesided=0).like_onnx()


def test_mel_weight_matrix():
    op = Op("MelWeightMatrix", i64(80), i64(400), i64(16000), f32(20), f32(7600))
    op.like_onnxruntime().like_onnxruntime(i64(5), i64(63), i64(8000), f32(0), f32(3000))


def test_seeded_draws_are_numpys_in_every_run():
    x = np.zeros((3, 5))
    uniform = Op("RandomUniformLike", x, seed=7.0, low=-1.0, high=3.0)
    gaussian = Op("RandomNormal", shape=[3, 5], seed=7.0, mean=1.0, scale=2.0)
    for _ in range(2):
        uniform.gives(np.random.RandomState(7).uniform(-1, 3, x.shape), tolerance=1e-15)
        gaussian.gives(np.random.RandomState(7).normal(1, 2, x.shape).astype(f32))


def test_unseeded_draws_differ_between_nodes_and_runs():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g () => (float[8] y) {
          a = RandomUniform<shape = [8]>()
          b = RandomUniform<shape = [8]>()
          y = Sub(a, b)
        }""")
    draws = [session.run(None, {})[0] for session in sessions(model) for _ in range(2)]
    assert len({draw.tobytes() for draw in draws}) == 4
    assert all(draw.any() for draw in draws)


def test_seeded_draws_go_on_through_a_loop():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (int64 n) => (double[n, 3] y) {
          y = Loop(n, "") <body = b (int64 i, bool c) => (bool d, double[3] r) {
            d = Identity(c)
            r = RandomNormal<shape = [3], seed = 5.0, dtype = 11>()
          }>
        }""")
    for session in sessions(model) * 2:
        [draws] = session.run(None, {"n": np.array(4)})
        np.testing.assert_allclose(draws, np.random.RandomState(5).randn(4, 3), rtol=1e-14)


def test_bernoulli_and_multinomial_have_the_right_frequencies():
    chances = f32([0, 0.1, 0.3, 0.6, 0])
    for [ones] in Op("Bernoulli", np.tile(chances, (20000, 1)), seed=1.0).runs():
        np.testing.assert_allclose(ones.mean(0), chances, rtol=0.06)
    logits = np.log(chances, where=chances > 0, out=np.full(5, -np.inf, f32))[None] + 500
    op = Op("Multinomial", logits, seed=1.0, sample_size=20000)
    for [choices] in op.runs():
        assert choices.dtype == np.int32
        np.testing.assert_allclose(np.bincount(choices[0], minlength=5) / 2e4, chances, rtol=0.06)
    op.fails("no probabilities", logits * np.nan).fails("no probabilities", logits[:, :0])


def test_one_dropout_serves_training_and_inference(normal, capfd):
    x = normal(4, 9)
    op = Op("Dropout", x, f32(0.3), np.True_, outputs=2, seed=3)
    op.made = [glassine.InferenceSession(op.model, cache=False, remarks=True)]
    for ratio, training in (0.3, True), (0.3, False), (0, True), (0.8, True):
        mask = (np.random.RandomState(3).rand(4, 9) >= f32(ratio)) | (not training)
        expected = x * mask / f32(1 - ratio * training)
        op.gives(expected, mask, on=(x, f32(ratio), np.bool_(training)))
    assert "variant" not in capfd.readouterr().err


@pytest.mark.parametrize("name", ["TopK", "RoiAlign", "DFT"])
def test_threads_change_nothing(rng, normal, name):
    op = {
        "TopK": Op("TopK", normal(300, 500), ints(9), outputs=2),
        "RoiAlign": Op(
            "RoiAlign", normal(1, 64, 9, 9), rng.random((300, 4), f32) * 9, ints(*[0] * 300)
        ),
        "DFT": Op("DFT", normal(60, 97, 2)),
    }[name]
    op.made = [glassine.InferenceSession(op.model, cache=False, threads=n) for n in (1, 3)]
    np.testing.assert_equal(*op.runs())
