#include "compile/watch/Timings.h"

#include "support/Error.h"
#include "support/Table.h"

#include "llvm/Support/MemoryBuffer.h"

namespace glassine {

// Not `getrusage`, whose figure starts at that of the parent process.
int64_t peakMemoryBytes() {
  int64_t kibibytes = 0;
  if (auto status = llvm::MemoryBuffer::getFileAsStream("/proc/self/status"))
    (*status)->getBuffer().split("VmHWM:").second.ltrim().consumeInteger(10, kibibytes);
  return 1024 * kibibytes;
}

static double peakMiB() { return static_cast<double>(peakMemoryBytes()) / (1 << 20); }

void Timings::lap(StringRef step) {
  auto row = llvm::find_if(rows, [&](const Row &other) { return other.step == step; });
  if (row == rows.end())
    row = rows.insert(row, {.step = step.str(), .peakMiB = peakMiB()});
  Clock::time_point now = Clock::now();
  row->time += now - std::exchange(last, now);
}

void Timings::addEarlier(StringRef step, Duration time) {
  rows.insert(rows.begin(), {step.str(), time, peakMiB()});
}

void Timings::addOverlapped(StringRef step, Duration time) {
  overlapped.push_back({step.str(), time});
}

std::string Timings::table() const {
  Duration total{};
  for (const Row &row : rows)
    total += row.time;
  Table table({"Step", "ms", "Share", "Peak MiB"});
  auto add = [&](const Row &row) {
    table.add({row.step, format("{0:F2}", row.time.count()), format("{0:P1}", row.time / total),
               format("{0:F1}", row.peakMiB)});
  };
  llvm::for_each(rows, add);
  add({"total", total, peakMiB()});
  std::string text = table.str();
  for (const Row &row : overlapped)
    text += format("{0} took {1:F2} ms on its own thread; its row is only the wait for it\n",
                   row.step, row.time.count());
  return text;
}

} // namespace glassine
