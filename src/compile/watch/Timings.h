#pragma once

#include "support/LLVM.h"

#include <chrono>
#include <string>
#include <vector>

namespace glassine {

/// The most memory that this process has held so far.
int64_t peakMemoryBytes();

/// Divides the time since its construction among named steps, with no gap and no overlap.
class Timings {
public:
  using Clock = std::chrono::steady_clock;
  using Duration = std::chrono::duration<double, std::milli>;

  static double millisecondsSince(Clock::time_point start) {
    return Duration(Clock::now() - start).count();
  }

  /// Gives the time since the last lap to a step. Laps of one name are summed.
  void lap(StringRef step);
  /// Counts a step that ended before the timings began.
  void addEarlier(StringRef step, Duration time);
  /// Records work on another thread, which is not part of the total.
  void addOverlapped(StringRef step, Duration time);

  std::string table() const;

private:
  struct Row {
    std::string step;
    Duration time{};
    /// The most that the process had used when the step first ended.
    double peakMiB = 0;
  };

  Clock::time_point last = Clock::now();
  std::vector<Row> rows, overlapped;
};

} // namespace glassine
