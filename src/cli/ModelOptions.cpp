#include "cli/ModelOptions.h"

#include "cache/Cache.h"
#include "cli/InputOptions.h"
#include "compile/Compile.h"
#include "import/custom/Registration.h"
#include "session/Engine.h"
#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

void declareEngineOptions(Parser &parser, Options &options) {
  parser.group("Engine");
  parser.option("-O", "LEVEL", "0: scalar loops, with no rewrites or fusion; 2: the default",
                [&](StringRef level) { options.code.optimize = levelOptimizes(level); });
  parser.option("--backend", "NAME", "native (the default), or interp for the interpreter",
                [&](StringRef name) { options.backend = backendNamed(name); });
  parser.option("--threads", "N", "Threads per run (default: all that the process may use)",
                [&](StringRef count) { options.threads = parseCount(count); });
  parser.option("--cpu", "NAME", "An LLVM CPU name, such as haswell (default: this machine's)",
                options.code.cpu);
  parser.option("--custom-ops", "LIBRARY", "Load the ops of a shared library; may be repeated",
                [&](StringRef path) { loadCustomOps(options.customOps, path); });
  parser.flag("--no-cache", "Neither read nor fill the cache", [&] { options.cache = false; });
  parser.option("--memory-limit", "SIZE", "Refuse a model or a run that needs more, such as 2GiB",
                [&](StringRef size) { options.memoryLimit = parseSize(size); });
  parser.option("--disable-rewrite", "NAME", "Turn one rewrite off; may be repeated",
                [&](StringRef name) { options.code.disabledRewrites.insert(name.str()); });
  parser.option("--fold-growth-limit", "SIZE",
                "What one fold may add to the stored weights (default: 1MiB)",
                [&](StringRef size) { options.code.foldGrowthLimit = parseSize(size); });
}

void declareWatchOptions(Parser &parser, WatchOptions &watch) {
  auto regex = [&](StringRef name, StringRef help, std::optional<std::string> &value) {
    parser.option(name, "REGEX", help, [&value](StringRef text) {
      // An option that is given several times matches any of its regexes.
      value = value ? format("{0}|{1}", *value, text) : text.str();
    });
  };
  parser.group("Passes");
  parser.query("--list-passes", "List the passes and the rewrites", listPasses);
  regex("--print-ir-before", "Print the IR before these passes", watch.printBefore);
  regex("--print-ir-after", "Print the IR after these passes, if they change it", watch.printAfter);
  parser.option("--print-ir-scope", "SCOPE", "module (the default), or function",
                [&](StringRef scope) { watch.printsFunctions = scopeIsFunction(scope); });
  parser.option("--elide-larger-than", "N", "Hide the values of larger constants (default: 16)",
                [&](StringRef count) { watch.elideLargerThan = parseCount(count); });
  parser.option("--dump-dir", "DIR", "Write the IR around each pass in a new folder there",
                watch.dumpFolder);
  regex("--dump-pass", "Dump only around these passes", watch.dumpPass);
  regex("--dump-func", "Dump only these functions, each by itself", watch.dumpFunction);
  parser.flag("--time-passes", "Print each step's time and peak memory",
              [&] { watch.timePasses = true; });
  parser.optionalValue("--remarks", ".*",
                       "Say what became of each node; =REGEX chooses topics, nodes or ops",
                       [&](StringRef text) { watch.remarks = text.str(); });
}

static Extents parseShape(StringRef text) {
  Extents shape;
  if (!text.empty())
    for (StringRef extent : llvm::split(text, text.contains(',') ? ',' : 'x'))
      shape.push_back(parseCount(extent.trim()));
  return shape;
}

void ModelOptions::declare(Parser &parser, StringRef modelHelp) {
  parser.positional("MODEL", path, modelHelp);
  parser.group("Shapes");
  parser.option("--dim", "NAME=N", "Fix a named dimension", [this](StringRef text) {
    auto [name, value] = splitAssignment(text, "NAME=N");
    options.specialization.dims[name] = parseCount(value);
  });
  parser.option("--shape", "INPUT=1x3x8x8", "Fix an input's shape", [this](StringRef text) {
    auto [name, value] = splitAssignment(text, "INPUT=1x3x224x224");
    options.specialization.shapes[name] = parseShape(value);
  });
  parser.option("--bind", "INPUT=FILE", "Make an input a constant, given as for -i",
                [this](StringRef text) { bindings.push_back(text.str()); });
  parser.option("--keep-input", "NAME", "Compile an overridable initializer as an input",
                [this](StringRef name) { options.specialization.keptInputs.insert(name.str()); });
  declareEngineOptions(parser, options);
}

Options ModelOptions::resolve() const {
  Options resolved = options;
  resolved.customOps = customOpsOfEnvironment();
  llvm::append_range(resolved.customOps, options.customOps);
  if (bindings.empty())
    return resolved;
  if (NativeEngine::isLibrary(path))
    fail<Error>("--bind: '{0}' is already compiled", path);
  if (CompileSource::isDump(path))
    fail<Error>("--bind: '{0}' is already imported", path);
  // The session warns of a cache that it cannot use.
  Cache cache = Cache::open(options, Reporter());
  ModelSource source = ModelSource::fromPath(path, &cache);
  for (const std::string &binding : bindings)
    for (auto &[name, tensor] : readInputs(binding, source.signature()))
      resolved.specialization.bound[name] = tensor;
  return resolved;
}

} // namespace glassine
