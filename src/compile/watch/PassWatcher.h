#pragma once

#include "compile/Options.h"
#include "compile/watch/Dump.h"
#include "compile/watch/NamePattern.h"

namespace glassine {

/// Prints and dumps the IR around the passes of one compilation.
class PassWatcher {
public:
  /// The references must outlive it. Throws `Error` for options that are wrong.
  PassWatcher(const WatchOptions &options, const Reporter &reporter, Dumps &dumps,
              const DumpRecord &record);

  /// Makes the folder, if one is wanted, with the initial IR.
  void start(mlir::ModuleOp module);
  void before(StringRef pass, mlir::ModuleOp module);
  void after(StringRef pass, mlir::ModuleOp module);
  void finish() const;

  /// The folder for dumps, or empty if there are none.
  StringRef folder() const { return dumpFolder; }
  /// Writes the folder's next file, under its number and `name`.
  void addFile(StringRef name, StringRef contents);

private:
  /// The module as it prints, and each op in it by its symbol.
  struct Snapshot {
    std::string whole;
    std::vector<std::pair<std::string, std::string>> functions;
  };

  Snapshot snapshotOf(mlir::ModuleOp module) const;
  bool isDumped(StringRef pass) const;
  void show(StringRef moment, StringRef pass, const Snapshot &snapshot);
  void dump(StringRef name, mlir::ModuleOp module, const Snapshot &snapshot);

  const WatchOptions &options;
  const Reporter &reporter;
  Dumps &dumps;
  const DumpRecord &record;
  NamePattern printBefore, printAfter, dumpPass, dumpFunction;

  std::string dumpFolder;
  std::optional<SideFile> side;
  int fileCount = 0;
  bool hasMatchedFunction = false;
  /// The module before the running pass, if that pass is watched.
  Snapshot previous;
};

} // namespace glassine
