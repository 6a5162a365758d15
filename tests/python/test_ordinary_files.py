"""Files as people save them work, and the wrong ones are explained, from either interface."""

import json
import pickle
import subprocess
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import glassine

HEADER = '<ir_version: 10, opset_import: ["" : 21]>\n'
TEXT = f"""# Déjà vu
{HEADER}g (float[n, 3] x, int64[2] i) => (float[n, 2] y) {{
  y = Gather<axis = 1>(x, i)
}}
"""
X = np.arange(6, dtype=np.float32).reshape(2, 3) / 4
PICKED = np.array([2, 0])


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "mes modèles 100%"
    path.mkdir()
    (path / "m é.onnxtxt").write_text(TEXT)
    return path


def command(*arguments):
    return subprocess.run(["glassine", *arguments], capture_output=True, text=True, check=False)


def output_of(model, *inputs):
    saved = model.parent / "résultat 1.npz"
    done = command("run", model, "-o", saved, *[f"-i{each}" for each in inputs])
    assert done.returncode == 0, done.stderr
    return np.load(saved)["y"]


def assert_refused(words, *arguments):
    done = command("run", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert words in done.stderr


def assert_model_refused(words, path):
    assert_refused(words, path)
    with pytest.raises(glassine.ModelError) as caught:
        glassine.InferenceSession(path)
    assert words in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_json_object_of_inputs_by_name(folder, encoding):
    model, file = folder / "m é.onnxtxt", folder / "inputs.json"
    text = json.dumps({"x": X.tolist(), "i": {"dtype": "int32", "data": PICKED.tolist()}}, indent=1)
    file.write_bytes(as_from_windows(text, encoding))
    for arguments in ([file], [text], [f"x={file}", f"i={file}"]):
        np.testing.assert_array_equal(output_of(model, *arguments), X[:, PICKED])
    assert_refused("no input 'z'", model, "-i", '{"x": [[1, 2, 3]], "i": [0, 1], "z": "a=b"}')
    assert_refused("the value of 'i'", model, "-i", '{"x": [[1, 2, 3]], "i": [0.5, 1]}')


@pytest.mark.parametrize("name", ["x", "data", "shape"])
def test_a_json_object_for_the_only_input(folder, name):
    model = folder / "one.onnxtxt"
    model.write_text(f"{HEADER}g (float[2] {name}) => (float[2] y) {{ y = Neg({name}) }}")
    tensor = {"shape": [2], "data": [1, 2]}
    for value in (tensor, {"data": [1, 2]}, {name: [1, 2]}, {name: tensor}):
        assert output_of(model, json.dumps(value)).tolist() == [-1, -2]


def as_from_windows(text, encoding):
    return ("\ufeff" + text.replace("\n", "\r\n")).encode(encoding)


def typed(array):
    return helper.make_tensor("", helper.np_dtype_to_tensor_dtype(array.dtype), array.shape, array)


def wide_or_narrow(array):
    return array.astype(np.float64 if array.dtype == np.float32 else np.int32)


def swapped(array):
    return array.astype(array.dtype.newbyteorder(">"))


def json_saver(encoding):
    def save(path, array):
        path.write_bytes(as_from_windows(json.dumps(array.tolist(), indent=1), encoding))

    return save


SAVERS = {
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "swapped.npy": lambda path, array: np.save(path, swapped(array)),
    "converted.npy": lambda path, array: np.save(path, wide_or_narrow(array)),
    "all.npz": lambda path, array: np.savez_compressed(
        path, np.asfortranarray(swapped(wide_or_narrow(array)))
    ),
    "raw.pb": lambda path, array: onnx.save_tensor(numpy_helper.from_array(array), path),
    "typed.pb": lambda path, array: onnx.save_tensor(typed(array), path),
    "converted.pb": lambda path, array: onnx.save_tensor(typed(wide_or_narrow(array)), path),
    "utf8.json": json_saver("utf-8"),
    "utf16.json": json_saver("utf-16-le"),
}


@pytest.mark.parametrize("name", SAVERS)
def test_inputs_as_they_are_saved(folder, name):
    x, i = folder / f"x é {name}", folder / f"i é {name}"
    SAVERS[name](x, X)
    SAVERS[name](i, PICKED)
    y = output_of(folder / "m é.onnxtxt", f"x={x}", f"i={i}")
    np.testing.assert_array_equal(y, X[:, PICKED], strict=True)


def test_arrays_of_the_other_width_are_converted_if_they_fit(folder):
    session = glassine.InferenceSession(folder / "m é.onnxtxt")
    [y] = session.run(None, {"x": wide_or_narrow(X), "i": swapped(wide_or_narrow(PICKED))})
    np.testing.assert_array_equal(y, X[:, PICKED], strict=True)
    for name, array in {"x": np.full((1, 3), 1e39), "i": np.full(2, 2**63, np.uint64)}.items():
        feeds = {"x": X, "i": PICKED, name: array}
        with pytest.raises(glassine.InputError, match=f"input '{name}' .* does not fit"):
            session.run(None, feeds)
        np.savez(folder / "in.npz", **feeds)
        assert_refused("does not fit", folder / "m é.onnxtxt", "-i", folder / "in.npz")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_text_model_from_windows(folder, encoding):
    model = folder / "windows.onnxtxt"
    model.write_bytes(as_from_windows(TEXT, encoding))
    y = output_of(model, f"x={X.tolist()}", "i=[2, 0]")
    [z] = glassine.InferenceSession(model).run(None, {"x": X, "i": PICKED})
    assert y.tolist() == z.tolist() == X[:, PICKED].tolist()


def with_external_data(location):
    """A model that adds X, whose bytes it expects at `location`."""
    model = onnx.parser.parse_model(HEADER + "g (float[3] x) => (float[2, 3] y) { y = Add(x, w) }")
    weight = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=X.shape)
    weight.data_location = weight.EXTERNAL
    weight.external_data.add(key="location", value=str(location))
    return model.SerializeToString()


def test_a_hugging_face_cache(folder):
    snapshot = folder / "snapshots/abc/onnx"
    snapshot.mkdir(parents=True)
    (folder / "blobs").mkdir()
    files = {"model.onnx": with_external_data("model.onnx_data"), "model.onnx_data": X.tobytes()}
    for number, (name, contents) in enumerate(files.items()):
        (folder / f"blobs/{number}").write_bytes(contents)
        (snapshot / name).symlink_to(f"../../../blobs/{number}")
    y = output_of(snapshot / "model.onnx", "[1, 1, 1]")
    [z] = glassine.InferenceSession(snapshot / "model.onnx").run(None, {"x": [1, 1, 1]})
    assert y.tolist() == z.tolist() == (X + 1).tolist()


@pytest.mark.parametrize(
    ("location", "words"),
    [
        ("gone", "gone' is missing"),
        ("short", "is too short: it needs 24 bytes"),
        ("pointer", "Git LFS pointer"),
        ("../data", "outside the model's folder"),
        ("a/../../data", "outside the model's folder"),
        ("{}/data", "outside the model's folder"),
    ],
)
def test_bad_external_data(folder, location, words):
    (folder / "short").write_bytes(X.tobytes()[:-1])
    (folder / "pointer").write_text("version https://git-lfs.github.com/spec/v1\nsize 24\n")
    (folder.parent / "data").write_bytes(X.tobytes())
    (folder / "m.onnx").write_bytes(with_external_data(location.format(folder.parent)))
    assert_model_refused(words, folder / "m.onnx")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n", "Git LFS pointer"),
        (b"\n\n<!DOCTYPE html>\n<html>", "web page"),
        (b"<!-- saved from url -->\r\n<html>", "web page"),
        (b'<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>', "web page"),
        (pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch"),
        (pickle.dumps({"weight": X}), "pickle"),
        (b'\x10\0\0\0\0\0\0\0{"w":{"dtype":1}', "safetensors"),
        (b"\x1c\0\0\0TFL3\0\0", "TensorFlow Lite"),
        (b"\x14\0\0\0ORTM\0\0", ".ort format"),
    ],
)
def test_other_files_named_onnx(folder, contents, words):
    (folder / "m.onnx").write_bytes(contents)
    assert_model_refused(words, folder / "m.onnx")


def test_what_torch_saves(folder):
    with zipfile.ZipFile(folder / "m.pt", "w") as archive:
        archive.writestr("m/data.pkl", pickle.dumps({}))
    assert_model_refused("torch.onnx.export", folder / "m.pt")
    assert_refused("torch.save", folder / "m é.onnxtxt", "-i", f"x={folder}/m.pt")


def test_pickled_arrays(folder):
    np.save(folder / "objects.npy", np.array([[1], [2, 3]], object))
    np.savez(folder / "objects.npz", x={"a": 1})
    X.dump(folder / "dumped.npy")
    X.dump(folder / "dumped.pkl")
    for name in ("objects.npy", "objects.npz", "dumped.npy", "dumped.pkl"):
        assert_refused("pickle", folder / "m é.onnxtxt", "-i", f"x={folder / name}")


@pytest.mark.parametrize(
    ("opset", "nodes", "words"),
    [
        (21, "y = Add(x, t) t = Neg(y)", "the graph has a cycle"),
        (21, "y = Neg(x) y = Abs(x)", "the name 'y' is already taken"),
        (21, "y = Neg(t)", "the tensor 't' is undefined"),
        (21, "t = Shape(x) y = Add(x, t)", "element types differ: float32 and int64"),
        (99, "y = Neg(x)", "only 1 to 29 are supported"),
    ],
)
def test_invalid_graphs(folder, opset, nodes, words):
    text = HEADER.replace("21", str(opset)) + f"g (float[2] x) => (float[2] y) {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(text), folder / "m.onnx")
    assert_model_refused(words, folder / "m.onnx")


@pytest.mark.parametrize(
    ("shape", "words"), [((3, 4, 5), "no batch axis"), ((1, 4, 5, 3), "channels-last")]
)
def test_images_in_the_wrong_layout(folder, shape, words):
    model = folder / "image.onnxtxt"
    model.write_text(HEADER + "g (float[n, 3, h, w] x) => (y) { y = Neg(x) }")
    np.save(folder / "x.npy", np.zeros(shape, np.float32))
    assert_refused(words, model, "-i", folder / "x.npy")
    with pytest.raises(glassine.InputError, match=words):
        glassine.InferenceSession(model).run(None, {"x": np.load(folder / "x.npy")})


HOSTILE = 'a"\\*/ \x1b[2J\x9b\u202e\n#error ??/\n$(x) ../b'


def test_names_stay_text(folder):
    """In a terminal, JSON, a header, symbols and the names of files."""
    x, y = (helper.make_tensor_value_info(HOSTILE + end, 1, [HOSTILE]) for end in "xy")
    node = helper.make_node("Neg", [x.name], [y.name], HOSTILE)
    model = folder / "m.onnx"
    onnx.save(helper.make_model(helper.make_graph([node], HOSTILE, [x], [y])), model)
    before = set(folder.parent.rglob("*"))
    out = folder / "out"
    for arguments in (
        ["run", model, "--probe", "op:Neg", "--remarks", "-o", out, "--dump-dir", out],
        ["run", model, "-i", "[[1]]"],
        ["inspect", model],
        ["profile", model, "--runs", "1"],
        ["trace", model, "--node", "op:Neg"],
        ["diff", model],
        ["compile", model, "-o", out / "libm.so"],
        *(["compile", model, "--emit", stage] for stage in ("graph", "loops", "llvm", "asm")),
    ):
        done = command(*arguments)
        assert done.returncode == (2 if "[[1]]" in arguments else 0), done.stderr
        assert not set(done.stdout + done.stderr) & set("\x1b\x9b\u202e"), arguments
    assert all(path.is_relative_to(out) for path in set(folder.parent.rglob("*")) - before)
    assert json.loads(command("run", model, "--json").stdout)["outputs"][0]["name"] == y.name
    subprocess.run(["clang", "-fsyntax-only", "-trigraphs", "-Werror", out / "libm.h"], check=True)
