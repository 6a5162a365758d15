#include "tools/exec/Launcher.h"

#include "support/Error.h"
#include "tools/exec/Recording.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>
#include <unistd.h>

namespace glassine {

/// The real path of one of Glassine's own files, given from the folder of this library.
static std::string installedFile(StringRef relative) {
  static const char anchor = 0;
  Dl_info library{};
  dladdr(&anchor, &library);
  std::string path = format("{0}/{1}", llvm::sys::path::parent_path(library.dli_fname), relative);
  llvm::SmallString<256> real;
  if (std::error_code code = llvm::sys::fs::real_path(path, real))
    fail<Error>("cannot find '{0}', which is part of Glassine: {1}", path, code.message());
  return real.str().str();
}

std::string replacementLibrary() { return installedFile("onnxruntime/libonnxruntime.so.1"); }

Launcher::Launcher(ExecOptions given) : options(std::move(given)), owner(getpid()) {
  if (!options.recordFolder.empty())
    options.recordFolder = prepareRecordings(options.recordFolder);
  if (options.monitors() && options.tallyFolder.empty()) {
    tallies = std::make_unique<TemporaryFolder>();
    options.tallyFolder = tallies->file(".");
  }
}

Launcher::~Launcher() {
  if (getpid() != owner)
    std::ignore = tallies.release();
}

/// A variable that is a list of paths, with `path` moved or added to its front.
static std::pair<std::string, std::string> withFirst(const char *variable, std::string path) {
  if (StringRef(path).contains(':'))
    fail<Error>("'{0}' cannot be put in {1}, since it has a colon\n"
                "  hint: install Glassine in another folder",
                path, variable);
  StringRef old(std::getenv(variable));
  SmallVector<StringRef> paths{path};
  if (!old.empty())
    llvm::copy_if(llvm::split(old, ':'), std::back_inserter(paths),
                  [&](StringRef other) { return other != path; });
  return {variable, llvm::join(paths, ":")};
}

EnvironmentVariables Launcher::environment() const {
  EnvironmentVariables variables = options.toEnvironment();
  variables.push_back(withFirst("PYTHONPATH", installedFile("../_startup")));
  variables.push_back(withFirst("LD_AUDIT", installedFile("libglassine_redirect.so")));
  variables.emplace_back("GLASSINE_EXEC_LIBRARY", replacementLibrary());
  return variables;
}

} // namespace glassine
