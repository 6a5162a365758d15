#pragma once

#include "import/specialize/Specialization.h"
#include "ir/CustomOps.h"

#include <functional>

namespace glassine {

/// As "0.1.0".
StringRef version();

enum class Backend : uint8_t { Native, Interpreter };

/// The forms that a model goes through, in order.
enum class Stage : uint8_t { Graph, Optimized, Kernels, Loops, LLVM, Assembly, Library };

StringRef nameOf(Stage stage);

// These read users' words, and throw `Error` with the choices.
Stage stageNamed(StringRef name);
Backend backendNamed(StringRef name);
/// Whether an optimisation level, "0" or "2", allows rewrites.
bool levelOptimizes(StringRef level);
/// Whether a scope, "module" or "function", is the latter.
bool scopeIsFunction(StringRef scope);
/// A number of bytes, such as "0", "512K" or "1.5GiB". Every unit is a power of 1024.
int64_t parseSize(StringRef text);

/// What to show of a compilation. None of it changes the result. The optional strings are regexes.
struct WatchOptions {
  /// Whether it asks for anything that only a compilation can show.
  bool isOn() const {
    return printBefore || printAfter || dumpPass || dumpFunction || remarks ||
           !dumpFolder.empty() || timePasses;
  }

  std::optional<std::string> printBefore, printAfter;
  /// Whether to print the graph and each kernel by itself, and not the module.
  bool printsFunctions = false;
  int64_t elideLargerThan = 16;
  std::string dumpFolder;
  std::optional<std::string> dumpPass, dumpFunction;
  bool timePasses = false;
  std::optional<std::string> remarks;
};

/// One change that a rewrite is about to make.
struct RewriteApplication {
  /// Counts from 0 in each compilation.
  size_t number = 0;
  std::string rewrite, text;
  std::vector<std::string> nodes;
};

/// The options that decide which code an imported graph becomes.
struct CodeOptions {
  /// False for `-O0`.
  bool optimize = true;
  /// LLVM's name for a CPU, or empty for the host.
  std::string cpu;
  /// A triple, or empty for the host's. Only `compile` takes one.
  std::string target;
  /// How many bytes one fold may add to the stored weights.
  int64_t foldGrowthLimit = 1 << 20;
  /// The names of rewrites to leave out. A compilation refuses an unknown one.
  std::set<std::string> disabledRewrites;
};

/// How to compile and run a model, from the command line or Python alike.
struct Options {
  // A library depends on these three alone. The cache's key is made of all the fields of the first
  // two, and of what the custom ops' shape rules answer.
  Specialization specialization;
  CodeOptions code;
  CustomOps customOps;

  Backend backend = Backend::Native;
  /// The names in `specialization.dims` that the model may lack.
  std::set<std::string> optionalDims;
  /// Where the external data of a model in memory is.
  std::string dataFolder;
  /// 0 means as many as the process may use.
  size_t threads = 0;
  bool cache = true;
  /// In bytes, for the weights and one run's tensors. 0 means none.
  int64_t memoryLimit = 0;
  WatchOptions watch;
  /// If set, it decides on each application of an enabled rewrite, and nothing is cached.
  std::function<bool(const RewriteApplication &application)> admitRewrite;
};

/// Where messages that are not errors go. They have no prefix, and quote users' names as they are.
/// Each is delivered on the thread that asked for the work.
struct Reporter {
  using Sink = std::function<void(const std::string &message)>;
  Sink warn = [](const std::string &) {};
  Sink note = [](const std::string &) {};
  /// What `WatchOptions` ask for: whole lines, in which names are already safe to print.
  Sink show = [](const std::string &) {};
};

/// The text of `--list-passes`.
std::string listPasses();

/// Throws `Error` for a wrong regex or an unknown rewrite, as a compilation would.
void checkPassOptions(const Options &options);

} // namespace glassine
