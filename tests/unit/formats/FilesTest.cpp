#include "Show.h"

#include "formats/Npy.h"
#include "formats/TensorFiles.h"
#include "support/Files.h"

#include <filesystem>

namespace glassine {
namespace {

namespace fs = std::filesystem;

class Files : public testing::Test {
protected:
  Files() { fs::create_directories(folder); }
  ~Files() override { fs::remove_all(folder); }

  /// Runs a script in the folder, so that NumPy and ONNX themselves are the reference.
  void python(const std::string &script) {
    writeFile(folder + "script.py", "import numpy as np\n" + script);
    ASSERT_EQ(std::system(format("cd '{0}' && python script.py", folder).c_str()), 0);
  }

  std::string read(const std::string &name) {
    return show(readTensorFile(folder + name, DType::F32).tensor);
  }

  std::string folder = format("{0}glassine é %-{1}/", testing::TempDir(), getpid());
};

TEST_F(Files, ReadsWhatNumPySaves) {
  python(R"py(
import ml_dtypes
x = np.arange(12, dtype=np.int16).reshape(2, 3, 2)
np.save("plain", x)
np.save("fortran", np.asfortranarray(x).astype(">i2"))
for v in 2, 3:
    np.lib.format.write_array(open(f"v{v}.data", "wb"), x, version=(v, 0))
np.savez_compressed("one", x)
np.save("scalar", np.array(0.1, ">f8"))
np.save("empty", np.zeros((2, 0), np.float16))
np.save("bool", np.array([0, 2], np.uint8).view(bool))
np.save("bfloat", np.array([1.5], ml_dtypes.bfloat16))
np.save("pickled", np.array([[1], [1, 2]], object))
np.save("strings", ["a"])
np.save("complex", [1j])
np.save("records", np.zeros(1, "f4,i4"))
np.save("void", np.zeros(1, "V2"))
arrays = {"/a/é": np.zeros(100000, np.uint8), "b.npy": np.float32(2)}
np.savez("stored", **arrays)
np.savez_compressed("deflated", **arrays)
)py");
  for (const char *name : {"plain.npy", "fortran.npy", "v2.data", "v3.data", "one.npz"})
    EXPECT_EQ(read(name), "int16[2, 3, 2] 0 1 2 3 4 5 6 7 8 9 10 11") << name;
  EXPECT_EQ(read("scalar.npy"), "float64[] 0.1");
  EXPECT_EQ(read("empty.npy"), "float16[2, 0]");
  EXPECT_EQ(read("strings.npy"), "string[1] 'a'");
  EXPECT_EQ(read("bfloat.npy"), "bfloat16[1] 1.5");
  EXPECT_EQ(readTensorFile(folder + "bool.npy", DType::F32).tensor.bytes(), StringRef("\0\1", 2));
  EXPECT_REFUSED(read("pickled.npy"), "pickled.npy': it holds pickled");
  EXPECT_REFUSED(read("complex.npy"), "complex numbers");
  EXPECT_REFUSED(read("records.npy"), "structured");
  EXPECT_REFUSED(read("void.npy"), "'|V2' is not supported");
  EXPECT_REFUSED(read("stored.npz"), "2 arrays");
  EXPECT_REFUSED(readNpz(folder + "plain.npy"), "one unnamed array");
  for (const char *name : {"stored.npz", "deflated.npz"}) {
    std::vector<NamedTensor> arrays = readNpz(folder + name);
    ASSERT_EQ(arrays.size(), 2);
    EXPECT_EQ(arrays[0].name, "/a/é");
    EXPECT_EQ(arrays[0].tensor.bytes(), std::string(100000, '\0'));
    EXPECT_EQ(arrays[1].name, "b.npy");
    EXPECT_EQ(show(arrays[1].tensor), "float32[] 2.0");
  }
}

TEST_F(Files, ReadsWhatOnnxSaves) {
  python(R"py(
from onnx import TensorProto as T, helper, numpy_helper, save_tensor
for name in "FLOAT DOUBLE FLOAT16 BFLOAT16 INT8 UINT16 UINT32 INT64 UINT64 BOOL".split():
    save_tensor(helper.make_tensor("x", getattr(T, name), [2], [0, 1]), f"{name}.pb")
save_tensor(numpy_helper.from_array(np.array([[-3]], np.int32), "x"), "raw.pb")
save_tensor(T(data_type=T.FLOAT, dims=[2**40], float_data=[1]), "count.pb")
save_tensor(T(data_type=T.FLOAT, dims=[1], raw_data=b"abc"), "bytes.pb")
save_tensor(T(data_type=T.FLOAT, dims=[-1]), "negative.pb")
save_tensor(T(data_type=T.INT8, int32_data=[200]), "range.pb")
save_tensor(T(data_type=T.FLOAT, data_location=T.EXTERNAL), "external.pb")
save_tensor(T(data_type=T.STRING, string_data=[b"a"]), "string.pb")
save_tensor(T(data_type=T.COMPLEX64), "complex.pb")
)py");
  EXPECT_EQ(read("FLOAT.pb"), "float32[2] 0.0 1.0");
  EXPECT_EQ(read("DOUBLE.pb"), "float64[2] 0.0 1.0");
  EXPECT_EQ(read("BOOL.pb"), "bool[2] False True");
  for (StringRef name : {"FLOAT16", "BFLOAT16"})
    EXPECT_EQ(read(name.str() + ".pb"), name.lower() + "[2] 0.0 1.0");
  for (StringRef name : {"INT8", "UINT16", "UINT32", "INT64", "UINT64"})
    EXPECT_EQ(read(name.str() + ".pb"), name.lower() + "[2] 0 1");
  EXPECT_EQ(read("string.pb"), "string[] 'a'");
  EXPECT_EQ(read("raw.pb"), "int32[1, 1] -3");
  EXPECT_EQ(readTensorFile(folder + "raw.pb", DType::F32).name, "x");
  EXPECT_REFUSED(read("count.pb"), "but has 1 elements");
  EXPECT_REFUSED(read("bytes.pb"), "takes 4 bytes, but has 3");
  EXPECT_REFUSED(read("negative.pb"), "negative dimension");
  EXPECT_REFUSED(read("range.pb"), "200 does not fit int8");
  EXPECT_REFUSED(read("external.pb"), "external file");
  EXPECT_REFUSED(read("complex.pb"), "complex64 is not supported");
}

TEST_F(Files, WritesWhatNumPyAndOnnxLoad) {
  Tensor x = Tensor::of<int64_t>({3}, {1, -2, 3});
  writeTensorFile(folder + "x.npy", {"x", x});
  writeTensorFile(folder + "x.pb", {"x", x});
  writeNpz(folder + "none.npz", {});
  writeNpz(folder + "all.npz", {{"/a/é", x},
                                {"scalar", Tensor::scalar(DType::F16, 0.5)},
                                {"empty", Tensor(DType::Bool, {0, 2})}});
  python(R"py(
import onnx
archive = np.load("all.npz")
assert list(archive) == ["/a/é", "scalar", "empty"] and not np.load("none.npz")
for x in np.load("x.npy"), archive["/a/é"], onnx.numpy_helper.to_array(onnx.load_tensor("x.pb")):
    assert repr(x) == "array([ 1, -2,  3])"
assert repr(archive["scalar"]) == "array(0.5, dtype=float16)"
assert repr(archive["empty"]) == "array([], shape=(0, 2), dtype=bool)"
)py");
  EXPECT_EQ(show(readNpz(folder + "all.npz").at(0).tensor), show(x));
  EXPECT_TRUE(readNpz(folder + "none.npz").empty());
}

TEST_F(Files, AStreamedArchiveHasTheSameBytes) {
  std::vector<NamedTensor> tensors{{"x", Tensor::of<int64_t>({3}, {1, -2, 3})},
                                   {"empty", Tensor(DType::Bool, {0, 2})},
                                   {"not UTF-8 \xff", Tensor(DType::F32, {100000})},
                                   {"é\x01", Tensor::scalar(DType::F16, 0.5)}};
  writeNpz(folder + "whole.npz", tensors);
  streamNpz(folder + "streamed.npz", [&](TensorSink save) { llvm::for_each(tensors, save); });
  EXPECT_EQ(mapFile(folder + "streamed.npz").bytes, mapFile(folder + "whole.npz").bytes);
  for (const auto &[read, written] : llvm::zip_equal(readNpz(folder + "whole.npz"), tensors)) {
    EXPECT_EQ(read.name, written.name);
    EXPECT_EQ(read.tensor.bytes(), written.tensor.bytes());
  }
  EXPECT_THROW(writeNpz(folder + "twice.npz", {tensors[0], tensors[0]}), Error);
}

TEST_F(Files, NeverMisreadsADamagedArchive) {
  python("np.savez_compressed('deflated', x=np.arange(3))");
  writeNpz(folder + "stored.npz", {{"x", Tensor::of<int64_t>({3}, {0, 1, 2})}});
  for (const char *name : {"deflated.npz", "stored.npz"}) {
    std::string good = mapFile(folder + name).bytes.str();
    for (size_t position = 0; position < good.size(); ++position) {
      writeFile(folder + "bad.npz", good.substr(0, position));
      EXPECT_THROW(read("bad.npz"), InputError);
      std::string flipped = good;
      flipped[position] ^= '\x81';
      writeFile(folder + "bad.npz", flipped);
      try {
        EXPECT_EQ(read("bad.npz"), "int64[3] 0 1 2");
      } catch (const InputError &error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("bad.npz"));
      }
    }
  }
}

TEST(Npy, RefusesEveryTruncation) {
  Tensor x(DType::F32, {2});
  std::string good = toNpy(x).header + x.bytes().str();
  for (size_t size = npyMagic.size(); size < good.size(); ++size)
    EXPECT_REFUSED(parseNpy(good.substr(0, size), DType::F32), "cut short");
}

TEST_F(Files, NamesThePathAndTheCause) {
  writeFile(folder + "empty.npy", "");
  writeFile(folder + "lfs.npy", "version https://git-lfs.github.com/spec/v1");
  writeFile(folder + "x.png", "picture");
  writeFile(folder + "x.pb", "text");
  EXPECT_THROW(read("absent.npy"), InputError);
  EXPECT_REFUSED(read("absent.npy"), "absent.npy': No such file");
  EXPECT_REFUSED(read(""), "Is a directory");
  EXPECT_REFUSED(read("empty.npy"), "is empty");
  EXPECT_REFUSED(read("lfs.npy"), "Git LFS");
  EXPECT_REFUSED(read("x.png"), "not a tensor file");
  EXPECT_REFUSED(read("x.pb"), "not an ONNX TensorProto");
  EXPECT_REFUSED(writeFile(folder + "absent/x", ""), "absent/x': No such file");
  EXPECT_REFUSED(writeFile(folder, ""), "Is a directory");
}

TEST_F(Files, WritesAllOrNothing) {
  writeFile(folder + "file", "older");
  auto giveUp = [](llvm::raw_ostream &stream) {
    stream << "partial";
    fail<Error>("gave up");
  };
  EXPECT_REFUSED(writeFile(folder + "file", giveUp), "gave up");
  EXPECT_EQ(mapFile(folder + "file").bytes, "older");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);

  fs::create_symlink("file", folder + "link");
  writeFile(folder + "link", "newer");
  EXPECT_EQ(mapFile(folder + "file").bytes, "newer");
}

} // namespace
} // namespace glassine
