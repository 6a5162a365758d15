#pragma once

#include "compile/Records.h"
#include "compile/watch/SideFile.h"
#include "ir/Dialect.h"

#include "mlir/IR/BuiltinOps.h"

/// IR as text from which another process can go on. The format belongs to this build.
namespace glassine {

/// What a compilation knows besides its IR. A dump has it as the module's attributes.
struct DumpRecord {
  /// The last pass of the pipeline that has run, or empty if none has.
  std::string lastPass;
  /// A digest of `Target::featureChanges`. The CPU's name and the level are in `library`.
  std::string cpuChanges;
  std::set<std::string> disabledRewrites;
  int64_t foldGrowthLimit = 0;
  LibraryRecord library;
  /// The passes that a reproducer is to run.
  std::vector<std::string> replay;
  /// Whether a user wrote or changed the IR, which may then be wrong in ways that verify.
  bool isEdited = false;
};

/// Reads and writes the dumps of one compilation.
class Dumps {
public:
  explicit Dumps(int64_t elideLargerThan) : elideLargerThan(elideLargerThan) {}

  /// Prints a dump. Constants that are in no file of the model are saved in `side`; without a side
  /// file, the dump may lack them.
  std::string print(mlir::ModuleOp module, const DumpRecord &record, SideFile *side);

  /// Takes the attributes off a module that was parsed from `text` at `path`, checks its sources,
  /// and restores its constants. What the IR does not say stays as it is in `record`. Throws
  /// `ModelError`.
  void read(mlir::ModuleOp module, StringRef text, StringRef path, DumpRecord &record);

  /// Whether the dump that was read was printed without the side file that it needs.
  bool lacksConstants() const { return isIncomplete; }

private:
  int64_t elideLargerThan;
  /// The digests of source files by path, so that each is hashed only once.
  std::map<std::string, std::optional<std::string>> digests;
  std::optional<SideFile> readSide;
  bool isIncomplete = false;
};

/// Makes a folder in `parent` that did not exist, named after `stem`. Throws `Error`.
std::string makeNewFolder(StringRef parent, StringRef stem);

/// A user's name as part of a file's name.
std::string fileNamePart(StringRef name);

} // namespace glassine
