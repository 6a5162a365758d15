#include "tools/exec/Tally.h"

#include "support/Error.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <bit>
#include <chrono>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

namespace glassine {

/// The counters follow, and then the labels, each with a zero byte after it.
struct Tally::Header {
  int64_t fileBytes, count, creationTime;
};

bool Tally::map(int descriptor) {
  Header stored{};
  int64_t bytes = lseek(descriptor, 0, SEEK_END);
  if (pread(descriptor, &stored, sizeof stored, 0) != sizeof stored || stored.fileBytes != bytes)
    return false;
  void *start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (start == MAP_FAILED)
    return false;
  header = {static_cast<Header *>(start), [bytes](void *mapped) { munmap(mapped, bytes); }};
  counters = {reinterpret_cast<std::atomic<int64_t> *>(header.get() + 1), size_t(stored.count)};
  StringRef all(static_cast<const char *>(start), bytes);
  for (StringRef rest = all.drop_front(sizeof stored + sizeof(int64_t) * size()); !rest.empty();
       rest = rest.split('\0').second)
    texts.emplace_back(rest.split('\0').first);
  return true;
}

Tally::Tally(StringRef path, size_t count, function_ref<Labels()> describe) {
  auto expect = [&](bool succeeded) {
    if (!succeeded)
      fail<FileError>("cannot write '{0}': {1}", path, llvm::sys::StrError());
  };
  int descriptor = open(path.str().c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  expect(descriptor >= 0);
  // The mapping would keep the lock after the descriptor is closed.
  auto release = llvm::make_scope_exit([&] {
    flock(descriptor, LOCK_UN);
    close(descriptor);
  });
  expect(llvm::sys::RetryAfterSignal(-1, flock, descriptor, LOCK_EX) == 0);
  if (map(descriptor))
    return;

  std::string contents(sizeof(Header) + sizeof(int64_t) * count, '\0');
  for (const std::string &label : describe())
    contents.append(label.c_str()).push_back('\0');
  Header fresh{std::ssize(contents), int64_t(count),
               std::chrono::steady_clock::now().time_since_epoch().count()};
  std::memcpy(contents.data(), &fresh, sizeof fresh);
  expect(ftruncate(descriptor, 0) == 0 &&
         pwrite(descriptor, contents.data(), contents.size(), 0) == fresh.fileBytes &&
         map(descriptor));
}

std::vector<Tally> Tally::openAll(StringRef folder, StringRef prefix) {
  std::vector<Tally> tallies;
  std::error_code code;
  for (llvm::sys::fs::directory_iterator file(folder, code), end; !code && file != end;
       file.increment(code)) {
    if (!llvm::sys::path::filename(file->path()).starts_with(prefix))
      continue;
    int descriptor = open(file->path().c_str(), O_RDWR | O_CLOEXEC);
    if (Tally tally; tally.map(descriptor))
      tallies.push_back(std::move(tally));
    close(descriptor);
  }
  std::ranges::sort(tallies, {}, [](const Tally &tally) { return tally.header->creationTime; });
  return tallies;
}

// Doubles that are not negative have the same order as their bits.
void Tally::raise(size_t index, double number) const {
  auto bits = std::bit_cast<int64_t>(number);
  for (int64_t old = counters[index]; old < bits;)
    if (counters[index].compare_exchange_weak(old, bits))
      return;
}

double Tally::largest(size_t index) const { return std::bit_cast<double>(counters[index].load()); }

} // namespace glassine
