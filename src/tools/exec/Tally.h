#pragma once

#include "support/LLVM.h"

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace glassine {

/// Counters in a mapped file, with labels that say what they count. Any number of processes add to
/// them at once, and the counts outlive a process that crashes or skips its exit handlers.
class Tally {
public:
  using Labels = std::vector<std::string>;

  /// Opens the file, or creates it with `count` zeros and the labels that `describe` gives. Only
  /// one process calls `describe`, while the others wait. Throws `FileError`.
  Tally(StringRef path, size_t count, function_ref<Labels()> describe);

  /// The complete tallies in a folder whose names have that prefix, oldest first.
  static std::vector<Tally> openAll(StringRef folder, StringRef prefix);

  std::atomic<int64_t> &operator[](size_t index) const { return counters[index]; }
  size_t size() const { return counters.size(); }
  const Labels &labels() const { return texts; }

  /// Keeps the largest of the numbers that it is given, which must not be negative or NaN.
  void raise(size_t index, double number) const;
  double largest(size_t index) const;

private:
  struct Header;

  Tally() = default;
  /// False if the file is empty or cut short.
  bool map(int descriptor);

  std::shared_ptr<Header> header;
  llvm::MutableArrayRef<std::atomic<int64_t>> counters;
  Labels texts;
};

} // namespace glassine
