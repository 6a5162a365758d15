#include "codegen/link/Link.h"

#include "codegen/link/Embedded.h"
#include "codegen/link/Header.h"
#include "tensor/Error.h"
#include "tensor/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

#include <future>
#include <mutex>

LLD_HAS_DRIVER(elf)

namespace glassine {
namespace {

/// A private temporary folder, since LLD reads and writes only files.
class LinkerFiles {
public:
  LinkerFiles() {
    if (std::error_code code = llvm::sys::fs::createUniqueDirectory("glassine-link", folder))
      fail<Error>("cannot make a temporary folder for linking: {0}\n"
                  "  hint: set TMPDIR to a writable folder",
                  code.message());
  }
  LinkerFiles(const LinkerFiles &) = delete;
  ~LinkerFiles() { std::ignore = llvm::sys::fs::remove_directories(folder); }

  std::string newPath() { return format("{0}/{1}", folder, count++); }

  std::string add(StringRef bytes) {
    std::string path = newPath();
    writeFile(path, bytes);
    return path;
  }

private:
  llvm::SmallString<128> folder;
  int count = 0;
};

void runLld(ArrayRef<std::string> arguments) {
  auto argv = llvm::to_vector(llvm::map_range(arguments, std::mem_fn(&std::string::c_str)));
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);

  // LLD is not reentrant, and applies its --threads to the whole process.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  llvm::SaveAndRestore strategy(llvm::parallel::strategy);
  // It frees the input sections only when their thread ends.
  lld::Result result = std::async(std::launch::async, [&] {
                         return lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}});
                       }).get();
  if (result.retCode != 0)
    fail<InternalError>("linking failed:\n{0}", StringRef(diagnostics).rtrim());
}

} // namespace

void linkLibrary(ArrayRef<std::string> objects, Architecture architecture, StringRef modelName,
                 StringRef outputPath) {
  LinkerFiles files;
  std::string alias = apiFunctionName(modelName), linked = files.newPath();
  std::vector<std::string> arguments = {
      "ld.lld", "-shared", "-o", linked,
      // LLD's threads would be missing in a forked child, which would then hang.
      "--threads=1", "-z", "defs", "-z", "now", "--gc-sections", "--as-needed", "--eh-frame-hdr",
      // perf finds symbols by the build's identity.
      "--build-id",
      // Several models may share a process, so none may bind to another's symbols.
      "-Bsymbolic", "--version-script",
      files.add(format("{{ global: glassine_get_api; {0}; local: *; };", alias))};
  if (alias != "glassine_get_api")
    arguments.push_back(format("--defsym={0}=glassine_get_api", alias));
  bool isArm = architecture == Architecture::AArch64;
  if (isArm)
    arguments.emplace_back("--fix-cortex-a53-843419");

  for (const std::string &object : objects)
    arguments.push_back(files.add(object));
  const LinkerInputs &inputs = isArm ? glassineAArch64Inputs : glassineX86Inputs;
  for (const EmbeddedFile &file :
       {inputs.runtime, inputs.libc, inputs.libm, inputs.loader, inputs.builtins})
    arguments.push_back(files.add(file.bytes()));
  runLld(arguments);
  writeFile(outputPath, mapFile(linked).bytes);
}

} // namespace glassine
