#pragma once

#include "support/LLVM.h"

#include <memory>

namespace glassine {

/// The files that one command reads and writes. It keeps the command from writing over a file that
/// it reads, or that it has just written, under whatever name or link.
///
/// While a ledger lives, it hears of its own thread's calls to `mapFile`, `writeFile` and
/// `moveFile`, so a new command is covered without asking. A newer ledger hides an older one.
/// Devices, pipes and files in a `TemporaryFolder` do not count.
class FileLedger {
public:
  FileLedger();
  FileLedger(const FileLedger &) = delete;
  ~FileLedger();

  /// What the names of Glassine's temporary files and folders start with.
  static constexpr StringRef temporaryPrefix = ".glassine-";

  static constexpr StringRef modelRole = "part of the model";

  // Each of these throws `Error` for a conflict, and does nothing if there is no ledger.

  /// `role` completes "cannot write FILE: it is ...", and must be static.
  static void noteRead(StringRef path, StringRef role = "an input of this command");
  /// Announces an output, so that a conflict is found before any work is done.
  static void reserve(StringRef path);
  /// Checks for a conflict without recording a write, for files that must be replaced all together
  /// or not at all.
  static void checkWritable(StringRef path);
  static void noteWrite(StringRef path);

private:
  struct Entries;
  std::unique_ptr<Entries> entries;
  FileLedger *outer;
};

} // namespace glassine
