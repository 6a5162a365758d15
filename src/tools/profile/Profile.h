#pragma once

#include "session/Session.h"
#include "tools/profile/MachineLimits.h"

#include "llvm/Support/JSON.h"

namespace glassine {

struct ProfileRequest {
  enum class Grouping : uint8_t { Kernel, Op, Module };
  enum class Order : uint8_t { Time, Waste };

  int64_t runs = 20, warmup = 3;
  Grouping by = Grouping::Kernel;
  /// How many parts of a module's path tell groups apart, or 0 for all.
  int64_t depth = 0;
  Order sort = Order::Time;
  /// Where to write every timed run for Perfetto, or empty.
  std::string tracePath;
  /// Whether to find the waste and its causes, which takes a measurement of the machine.
  bool explains = true;

  // These read users' words, and throw `Error` with the choices.
  static Grouping groupingNamed(StringRef name);
  static Order orderNamed(StringRef name);
};

/// A kernel step, or the sum of several.
struct ProfileRow {
  std::string name;
  std::vector<std::string> nodes;
  /// The op, the module and the source line of the node that the kernel is built around. A group
  /// has the last two only if its kernels agree in them.
  std::string op, module, source;
  /// The number of its first step, and how many it has.
  size_t number = 0;
  int64_t steps = 1;
  /// The median, and the distance between the quartiles.
  double ms = 0, spreadMs = 0;
  /// The time beyond what the machine's limits allow for its operations and bytes.
  double wasteMs = 0;
  int64_t operations = 0, integerOperations = 0, bytes = 0;
  /// Of the operands of a kernel's main op, and then of its result. A group has none.
  std::vector<Extents> shapes;
  /// Why it is slow, where that is known.
  std::vector<std::string> causes;
};

struct Profile {
  ProfileRequest request;
  Startup startup;
  size_t threads = 0;
  /// The median of the runs, and the distance between their quartiles.
  double totalMs = 0, spreadMs = 0;
  /// Of the whole process, up to the last run.
  int64_t peakBytes = 0;
  MachineLimits limits;
  /// In the order of execution.
  std::vector<ProfileRow> kernels;
  /// The kernels as the request groups and sorts them.
  std::vector<ProfileRow> rows;

  /// The sum of the kernels' medians.
  double kernelMs() const;
};

/// Times each kernel of the session's own library, through its hooks.
Profile profile(const Session &session, ArrayRef<NamedTensor> inputs, const ProfileRequest &request,
                Destinations destinations = {});

/// Runs the session once more, and describes the totals. Any backend will do.
std::string measureTotals(const Session &session, ArrayRef<NamedTensor> inputs);

/// The lines that head a profile.
std::string describeTotals(const Startup &startup, StringRef inference, int64_t peakBytes);

std::string toText(const Profile &profile);
llvm::json::Value toJson(const Profile &profile);

} // namespace glassine
