#include "import/custom/Registration.h"

#include "import/model/DataFolder.h"
#include "import/model/Protos.h"
#include "import/ops/Ops.h"
#include "runtime/CustomOps.h"
#include "support/FileLedger.h"
#include "support/Files.h"
#include "support/Libraries.h"

#include "llvm/ADT/StringExtras.h"

#include <cstdlib>
#include <dlfcn.h>

namespace glassine {

constexpr const char *librariesVariable = "GLASSINE_CUSTOM_OPS";

void addCustomOp(CustomOps &ops, std::shared_ptr<const glassine_custom_op> op) {
  if (std::string flaw = runtime::flawOf(*op); !flaw.empty())
    fail<Error>("a custom op {0}", flaw);
  std::string name = qualifiedOp(op->domain, op->op_type);
  if (!op->infer)
    fail<Error>("the custom op {0} has no shape rule", name);
  if (findImporter(name))
    fail<Error>("{0} cannot be a custom op, since Glassine has it already\n"
                "  hint: move the model's nodes to a domain of your own",
                name);
  ops.push_back(std::move(op));
}

void loadCustomOps(CustomOps &ops, StringRef path) {
  FileLedger::noteRead(path, "a library of custom ops");
  readLibraryHeader(path, mapFile(path).bytes);
  // Given a bare name, the loader would search the system's folders. It is never closed, since it
  // may have started threads.
  void *library = dlopen(makeAbsolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    fail<Error>("cannot load custom ops: {0}", dlerror());
  auto list =
      reinterpret_cast<decltype(&glassine_custom_ops)>(dlsym(library, "glassine_custom_ops"));
  if (!list)
    fail<Error>("'{0}' does not define glassine_custom_ops\n  hint: {1}", path,
                dlsym(library, "RegisterCustomOps")
                    ? "it is written for ONNX Runtime; port its ops to glassine/custom_ops.h"
                    : "define it as glassine/custom_ops.h declares it");
  size_t count = 0;
  const glassine_custom_op *listed = list(&count);
  if (!listed || count == 0)
    fail<Error>("'{0}' lists no custom ops", path);
  try {
    for (const glassine_custom_op &op : ArrayRef(listed, count))
      addCustomOp(ops, std::make_shared<glassine_custom_op>(op));
  } catch (const Error &error) {
    fail<Error>("in '{0}', {1}", path, error.what());
  }
}

CustomOps customOpsOfEnvironment() try {
  CustomOps ops;
  for (StringRef path : llvm::split(StringRef(std::getenv(librariesVariable)), ':'))
    if (!path.empty())
      loadCustomOps(ops, path);
  return ops;
} catch (const Error &error) {
  fail<Error>("{0}: {1}", librariesVariable, error.what());
}

void exportCustomOps(StringRef path) {
  std::string absolute = makeAbsolute(path);
  if (StringRef(absolute).contains(':'))
    fail<Error>("the path '{0}' has a colon, and so cannot be passed on in {1}", absolute,
                librariesVariable);
  // A wrong library fails here, and not in the middle of the program.
  CustomOps ops;
  loadCustomOps(ops, path);
  StringRef earlier(std::getenv(librariesVariable));
  std::string all = earlier.empty() ? absolute : earlier.str() + ":" + absolute;
  setenv(librariesVariable, all.c_str(), /*overwrite=*/1);
}

} // namespace glassine
