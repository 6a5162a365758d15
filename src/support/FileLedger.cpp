#include "support/FileLedger.h"

#include "support/Error.h"

#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <map>
#include <utility>
#include <variant>

namespace glassine {

namespace fs = llvm::sys::fs;

/// The innermost ledger of this thread, so that no reader or writer needs it as a parameter.
static thread_local FileLedger *current = nullptr;

constexpr StringRef outputRole = "another output of this command";

namespace {
/// A path without links, or the inode of a file that exists.
using Identity = std::variant<std::string, fs::UniqueID>;
using Roles = std::map<Identity, StringRef>;
} // namespace

struct FileLedger::Entries {
  Roles read, reserved, written;
};

/// The identities of a file, or none if the ledger ignores it.
static SmallVector<Identity, 2> identitiesOf(StringRef path) {
  fs::file_status status;
  bool exists = !fs::status(path, status);
  if (!current || path.empty() || (exists && !fs::is_regular_file(status)))
    return {};
  std::error_code code;
  std::string real =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path.str(), code), code);
  if (code || StringRef(real).contains(("/" + FileLedger::temporaryPrefix).str()))
    return {};
  if (exists)
    return {real, status.getUniqueID()};
  return {real};
}

static void refuseIfAmong(const Roles &roles, ArrayRef<Identity> identities, StringRef path) {
  for (const Identity &identity : identities)
    if (auto found = roles.find(identity); found != roles.end())
      fail<Error>("cannot write '{0}': it is {1}", path, found->second);
}

FileLedger::FileLedger()
    : entries(std::make_unique<Entries>()), outer(std::exchange(current, this)) {}

FileLedger::~FileLedger() { current = outer; }

void FileLedger::noteRead(StringRef path, StringRef role) {
  auto identities = identitiesOf(path);
  // A command may read back what it has written.
  if (identities.empty() || current->entries->written.contains(identities.front()))
    return;
  for (const Identity &identity : identities) {
    if (current->entries->reserved.contains(identity))
      fail<Error>("cannot write '{0}': it is {1}", path, role);
    current->entries->read.try_emplace(identity, role);
  }
}

void FileLedger::reserve(StringRef path) {
  checkWritable(path);
  for (const Identity &identity : identitiesOf(path)) {
    refuseIfAmong(current->entries->reserved, identity, path);
    current->entries->reserved[identity] = outputRole;
  }
}

void FileLedger::checkWritable(StringRef path) {
  for (const Identity &identity : identitiesOf(path)) {
    refuseIfAmong(current->entries->written, identity, path);
    refuseIfAmong(current->entries->read, identity, path);
  }
}

void FileLedger::noteWrite(StringRef path) {
  checkWritable(path);
  // A written file is known only by its path: its inode is about to be freed, and may be reused.
  if (auto identities = identitiesOf(path); !identities.empty())
    current->entries->written[identities.front()] = outputRole;
}

} // namespace glassine
