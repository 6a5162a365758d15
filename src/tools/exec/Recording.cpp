#include "tools/exec/Recording.h"

#include "formats/TensorFiles.h"
#include "support/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <unistd.h>

namespace glassine {

namespace fs = llvm::sys::fs;
namespace paths = llvm::sys::path;

static void expectWritten(std::error_code code, StringRef path) {
  if (code)
    fail<FileError>("cannot record in '{0}': {1}", path, code.message());
}

std::string prepareRecordings(StringRef folder) {
  std::string path = makeAbsolute(folder);
  expectWritten(fs::create_directories(path, /*IgnoreExisting=*/true, fs::owner_all), folder);
  if (!fs::is_directory(path))
    expectWritten(make_error_code(std::errc::not_a_directory), folder);
  if (access(path.c_str(), W_OK | X_OK) != 0)
    expectWritten({errno, std::generic_category()}, folder);
  return path;
}

/// The file is in a private folder, so no one else can open it before its mode is set.
static void writePrivately(StringRef path, function_ref<void()> write) {
  expectWritten(fs::create_directories(paths::parent_path(path), true, fs::owner_all), path);
  if (fs::exists(path))
    expectWritten(make_error_code(std::errc::file_exists), path);
  write();
  expectWritten(fs::setPermissions(path, fs::owner_read | fs::owner_write), path);
}

static std::string makeNewFolder(StringRef parent, StringRef name) {
  std::string path = format("{0}/{1}", parent, name);
  for (int count = 2;; ++count) {
    std::error_code code = fs::create_directory(path, /*IgnoreExisting=*/false, fs::owner_all);
    if (code != std::errc::file_exists) {
      expectWritten(code, path);
      return path;
    }
    path = format("{0}/{1}_{2}", parent, name, count);
  }
}

std::string startRecording(StringRef parent, StringRef name, const Session &session) {
  Model model = session.source().load();
  std::string folder = makeNewFolder(parent, name);
  auto save = [&](StringRef file, StringRef bytes) {
    std::string path = format("{0}/{1}", folder, file);
    writePrivately(path, [&] { writeFile(path, bytes); });
  };
  save(model.path().ends_with(".onnxtxt") ? "model.onnxtxt" : "model.onnx", model.file().bytes);
  std::string dataFolder = model.path().empty() ? makeAbsolute(session.options().dataFolder)
                                                : paths::parent_path(model.path()).str();
  for (StringRef data : model.externalFiles())
    if (fs::exists(data))
      save(data.drop_front(dataFolder.size()).ltrim('/'), mapFile(data).bytes);
  return folder;
}

std::string recordRun(StringRef folder, int64_t number, ArrayRef<NamedTensor> inputs) {
  std::string path = format("{0}/run_{1}.npz", folder, number);
  writePrivately(path, [&] { writeNpz(path, withoutLists(inputs)); });
  return path;
}

int64_t recordedSize(ArrayRef<NamedTensor> inputs) {
  // An array has a header of its own, and two in the archive.
  constexpr int64_t headerBytes = 256;
  int64_t bytes = 0;
  for (const auto &[name, tensor] : withoutLists(inputs)) {
    int64_t width = byteWidth(tensor.dtype());
    // NumPy pads all strings to the longest, at four bytes for each character.
    for (int64_t i = 0; tensor.dtype() == DType::String && i < tensor.size(); ++i)
      width = std::max<int64_t>(width, 4 * std::ssize(tensor.stringAt(i)));
    bytes += headerBytes + 2 * std::ssize(name) + width * tensor.size();
  }
  return bytes;
}

} // namespace glassine
