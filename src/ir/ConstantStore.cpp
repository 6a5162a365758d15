#include "ir/ConstantStore.h"

#include "support/Error.h"
#include "support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

namespace glassine {

constexpr StringRef computedPrefix = "computed:";

void ConstantStore::add(StringRef source, StringRef bytes, std::shared_ptr<const void> owner) {
  entries[source] = {bytes, std::move(owner)};
}

std::string ConstantStore::add(const Tensor &tensor) {
  auto hash = llvm::BLAKE3::hash<16>(llvm::arrayRefFromStringRef(tensor.bytes()));
  std::string source = computedPrefix.str() + llvm::toHex(hash, /*LowerCase=*/true);
  entries.try_emplace(source, Entry{tensor.bytes(), std::make_shared<Tensor>(tensor)});
  return source;
}

StringRef ConstantStore::bytes(StringRef source) {
  if (auto found = entries.find(source); found != entries.end()) {
    const Entry &entry = found->second;
    if (entry.hasChanged) {
      check(!entry.hasChanged(), "'{0}' was written to while it was being read", source);
      releasePages(entry.owner);
    }
    return entry.bytes;
  }
  auto [contents, owner] = mapFile(source);
  add(source, contents, owner);
  return contents;
}

bool ConstantStore::isComputed(StringRef source) { return source.starts_with(computedPrefix); }

void ConstantStore::detachFromFiles() {
  for (auto &[source, entry] : entries) {
    if (isComputed(source))
      continue;
    Tensor copy = Tensor::fromBytes(DType::U8, std::ssize(entry.bytes), entry.bytes);
    entry = {copy.bytes(), std::make_shared<Tensor>(copy)};
  }
}

void ConstantStore::watchFiles() {
  for (auto &[source, entry] : entries)
    if (!isComputed(source))
      entry.hasChanged = watchForWrites(source);
}

void ConstantStore::keepOnly(const llvm::StringSet<> &sources) {
  for (auto &entry : llvm::make_early_inc_range(entries))
    if (isComputed(entry.getKey()) && !sources.contains(entry.getKey()))
      entries.erase(entry.getKey());
}

} // namespace glassine
