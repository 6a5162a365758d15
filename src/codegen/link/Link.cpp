#include "codegen/link/Link.h"

#include "codegen/link/Embedded.h"
#include "codegen/link/Header.h"
#include "support/Error.h"
#include "support/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Parallel.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstring>
#include <deque>
#include <fcntl.h>
#include <future>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

LLD_HAS_DRIVER(elf)

namespace glassine {
namespace {

/// Owns a file descriptor. LLD takes only paths, so it opens the file again through /proc.
class Descriptor {
public:
  explicit Descriptor(int number) : number(number) {
    if (number < 0)
      fail<Error>("cannot open a file for the linker: {0}", std::strerror(errno));
  }
  Descriptor(const Descriptor &) = delete;
  ~Descriptor() { close(); }

  void close() {
    if (number >= 0)
      ::close(std::exchange(number, -1));
  }
  std::string path() const { return format("/proc/self/fd/{0}", number); }

  int number;
};

/// The linker's inputs, as files in memory, so that linking needs no writable folder.
class LinkerFiles {
public:
  std::string add(StringRef bytes) {
    Descriptor &file = files.emplace_back(memfd_create("glassine-link", MFD_CLOEXEC));
    llvm::raw_fd_ostream stream(file.number, /*shouldClose=*/false, /*unbuffered=*/true);
    stream << bytes;
    if (std::error_code code = stream.error()) {
      stream.clear_error();
      fail<Error>("cannot write a file for the linker: {0}", code.message());
    }
    return file.path();
  }

private:
  std::deque<Descriptor> files;
};

/// Returns the linked file. It comes through a pipe: to write a regular file, LLD would install
/// signal handlers that remove it, and leave them in the host's process.
llvm::SmallString<0> runLld(std::vector<std::string> arguments) {
  // LLD is not reentrant, and applies its --threads to the whole process.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  llvm::SaveAndRestore strategy(llvm::parallel::strategy);

  int ends[2] = {-1, -1};
  std::ignore = pipe2(ends, O_CLOEXEC);
  Descriptor readEnd(ends[0]), writeEnd(ends[1]);
  llvm::append_values(arguments, "-o", writeEnd.path());
  auto argv = llvm::to_vector(llvm::map_range(arguments, std::mem_fn(&std::string::c_str)));
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  // LLD frees its input sections only when the thread that made them ends, so it gets its own.
  std::future<lld::Result> result = std::async(std::launch::async, [&] {
    auto endOutput = llvm::make_scope_exit([&] { writeEnd.close(); });
    return lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}});
  });
  llvm::SmallString<0> linked;
  if (llvm::Error error = llvm::sys::fs::readNativeFileToEOF(readEnd.number, linked))
    fail<InternalError>("cannot read the linker's output: {0}", llvm::toString(std::move(error)));
  if (result.get().retCode != 0)
    fail<InternalError>("linking failed:\n{0}", StringRef(diagnostics).rtrim());
  return linked;
}

} // namespace

void linkLibrary(ArrayRef<std::string> objects, Architecture architecture, StringRef modelName,
                 StringRef outputPath) {
  LinkerFiles files;
  std::string alias = apiFunctionName(modelName);
  std::vector<std::string> arguments = {
      "ld.lld", "-shared", "--strip-debug", "--discard-all",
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
  for (const EmbeddedFile &file : {inputs.runtime, inputs.libc, inputs.libm, inputs.libpthread,
                                   inputs.libdl, inputs.loader, inputs.builtins})
    arguments.push_back(files.add(file.bytes()));
  writeFile(outputPath, runLld(std::move(arguments)));
}

} // namespace glassine
