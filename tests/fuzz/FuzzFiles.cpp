// Any tensor file is either refused with an `Error`, or gives values that can be used.
// An input is a byte that picks the format, a byte that picks the wanted type, and then the file.

#include "formats/Npy.h"
#include "formats/TensorFiles.h"
#include "support/Error.h"
#include "support/Printable.h"
#include "tensor/Convert.h"
#include "tensor/Print.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/raw_ostream.h"

#include <unistd.h>

#include <filesystem>

namespace glassine {

static const SmallVector<DType> &wantedType(uint8_t number) {
  using enum DType;
  static const std::vector<SmallVector<DType>> types = {
#define GLASSINE_WANTED(name, code, type, numpy) {name},
      GLASSINE_NUMBER_DTYPES(GLASSINE_WANTED)
#undef GLASSINE_WANTED
          {String},
      {Sequence, F32},
      {Sequence, String},
      {Optional, I64},
      {Optional, Sequence, F32},
      {Map, I64, F32},
      {Map, String, F64},
      {Sequence, Map, String, F32}};
  return types[number % types.size()];
}

/// Reads every element, as a run would, and checks that the tensor survives being saved.
static void use(const NamedTensor &value, DType wanted) {
  for (const auto &[name, tensor] : withoutLists(value)) {
    formatValues(tensor, {.threshold = 16, .edgeItems = 1});
    if (tensor.dtype() != DType::String) {
      auto [header, elements] = toNpy(tensor);
      Tensor again = parseNpy(header + elements.bytes().str(), tensor.dtype());
      if (again.shape() != tensor.shape() || again.bytes() != tensor.bytes())
        throw InternalError("a tensor changed when it was saved");
    }
    convertInput(printable(name), tensor, wanted);
  }
}

static void read(uint8_t kind, const SmallVector<DType> &wanted, StringRef bytes) {
  static constexpr StringRef extensions[] = {"npy", "npz", "pb", "json"};
  StringRef extension = extensions[kind % std::size(extensions)];
  std::string path =
      std::filesystem::temp_directory_path() / format("fuzz-{0}.{1}", getpid(), extension);
  auto discard = llvm::make_scope_exit([&] { std::remove(path.c_str()); });
  std::error_code error;
  llvm::raw_fd_ostream(path, error) << bytes;
  if (extension != "npz")
    return use(readTensorFile(path, wanted), wanted.back());
  for (const NamedTensor &value : readNpz(path, {{"x", wanted}}))
    use(value, wanted.back());
}

} // namespace glassine

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  using namespace glassine;
  if (size < 2)
    return -1;
  try {
    read(data[0], wantedType(data[1]), {reinterpret_cast<const char *>(data) + 2, size - 2});
  } catch (const Error &) {
    return 0;
  }
  return 0;
}
