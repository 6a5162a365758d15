#pragma once

#include "cli/Command.h"
#include "compile/Options.h"

namespace glassine {

void declareEngineOptions(Parser &parser, Options &options);
void declareWatchOptions(Parser &parser, WatchOptions &watch);

/// The arguments of every command that takes a model.
class ModelOptions {
public:
  /// Declares the model, and the shape and engine options.
  void declare(Parser &parser, StringRef modelHelp);

  /// The options, with the tensors of `--bind` read.
  Options resolve() const;

  WatchOptions &watch() { return options.watch; }

  std::string path;

private:
  Options options;
  std::vector<std::string> bindings;
};

} // namespace glassine
