#include "tools/profile/Profile.h"

#include "compile/watch/Timings.h"
#include "formats/JsonOutput.h"
#include "runtime/host/Host.h"
#include "support/Error.h"
#include "support/Files.h"
#include "tensor/Statistics.h"
#include "tools/observe/Observer.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

ProfileRequest::Grouping ProfileRequest::groupingNamed(StringRef name) {
  if (name != "kernel" && name != "op" && name != "module")
    fail<Error>("cannot group by '{0}'\n  the choices are: kernel, op, module", name);
  return name == "kernel" ? Grouping::Kernel : name == "op" ? Grouping::Op : Grouping::Module;
}

ProfileRequest::Order ProfileRequest::orderNamed(StringRef name) {
  if (name != "time" && name != "waste")
    fail<Error>("cannot sort by '{0}'\n  the choices are: time, waste", name);
  return name == "time" ? Order::Time : Order::Waste;
}

double Profile::kernelMs() const {
  double ms = 0;
  for (const ProfileRow &kernel : kernels)
    ms += kernel.ms;
  return ms;
}

namespace {
/// A stretch of time, in milliseconds from the first timed run.
struct Span {
  double start = 0, end = 0;
};

struct TimedRun {
  Span whole;
  /// Each time that a step ran, with its place among the profile's kernels.
  std::vector<std::pair<size_t, Span>> steps;
};
} // namespace

static ProfileRow describe(const glassine_step &step) {
  ProfileRow row{.name = step.name,
                 .op = step.op,
                 .number = step.index,
                 .operations = step.operations,
                 .integerOperations = step.integer_operations,
                 .bytes = step.bytes};
  ArrayRef<glassine_node> nodes(step.nodes, step.node_count);
  for (const glassine_node &node : nodes)
    row.nodes.emplace_back(node.name);
  const auto *main = llvm::find_if(nodes, [&](auto &node) { return node.op == row.op; });
  if (!nodes.empty()) {
    size_t place = std::min<size_t>(main - nodes.begin(), nodes.size() - 1);
    row.module = nodes[place].module_path;
    // An older library has no sources.
    row.source = step.sources ? step.sources[place] : "";
  }
  for (ArrayRef<int64_t> rest(step.shapes, step.shapes_length); !rest.empty();
       rest = rest.drop_front(rest.front() + 1))
    row.shapes.emplace_back(rest.slice(1, rest.front()));
  if (*step.handicap)
    row.causes.emplace_back(step.handicap);
  return row;
}

/// All the elements of a small view, or else enough of them to tell a share of one in a hundred.
static Tensor excerptOf(const glassine_view &view) {
  // The stride is a prime, so that the excerpt has elements of all rows and channels.
  constexpr int64_t size = 2048, stride = 1000003;
  ArrayRef<int64_t> shape(view.shape, view.rank), strides(view.strides, view.rank);
  int64_t count = elementCount(shape);
  if (count <= size)
    return copyOf(view);
  Tensor excerpt = Tensor::uninitialized(static_cast<DType>(view.dtype), size);
  int64_t width = byteWidth(excerpt.dtype());
  for (int64_t i = 0; i < size; ++i) {
    int64_t position = i * stride % count, offset = 0;
    for (auto [extent, step] : llvm::reverse(llvm::zip(shape, strides))) {
      offset += position % extent * step;
      position /= extent;
    }
    std::copy_n(static_cast<const std::byte *>(view.data) + offset * width, width,
                excerpt.data() + i * width);
  }
  return excerpt;
}

/// Notes denormal numbers as a cause of slowness. Many CPUs take a hundred cycles over each, so
/// even a few in a hundred elements matter.
static void noteDenormals(ArrayRef<glassine_view> tensors, ProfileRow &row) {
  for (const glassine_view &view : tensors) {
    if (view.dtype != GLASSINE_FLOAT32 && view.dtype != GLASSINE_FLOAT64)
      continue;
    Tensor tensor = excerptOf(view);
    int64_t denormals = statisticsOf(tensor).denormals;
    if (denormals > 0 && 100 * denormals >= tensor.size())
      row.causes.push_back(
          format("{0:P0} of '{1}' is denormal",
                 static_cast<double>(denormals) / static_cast<double>(tensor.size()), view.name));
  }
}

/// Gives a kernel its waste. One that wastes a third of its time keeps the causes that its code and
/// its data have shown, or else gets the one that its times suggest.
static void explain(ProfileRow &kernel, const MachineLimits &limits, size_t launches) {
  constexpr double shortLaunchMs = 0.003;
  double arithmeticMs = limits.nanosecondsFor(kernel.operations, kernel.integerOperations) / 1e6;
  double memoryMs = static_cast<double>(kernel.bytes) / limits.gigabytesPerSecond / 1e6;
  kernel.wasteMs = std::max(kernel.ms - std::max(arithmeticMs, memoryMs), 0.0);
  // A copy is no use at any speed.
  if (kernel.wasteMs < kernel.ms / 3 && kernel.operations > 0)
    kernel.causes.clear();
  if (kernel.wasteMs < kernel.ms / 3 || !kernel.causes.empty())
    return;
  kernel.causes.emplace_back(
      kernel.ms < shortLaunchMs * static_cast<double>(launches)
          ? "too little work to repay its start"
      : memoryMs > 2 * arithmeticMs
          ? "traffic to memory, which is slower than the plain read of the limit"
      : arithmeticMs > 4 * memoryMs ? "tiles that are partly filled, or threads that wait"
                                    : "arithmetic and traffic to memory that overlap only in part");
}

/// The median and the distance between the quartiles.
static std::pair<double, double> middleAndSpread(std::vector<double> times) {
  llvm::sort(times);
  auto quartile = [&](size_t number) { return times[(number * (times.size() - 1) + 2) / 4]; };
  return {quartile(2), quartile(3) - quartile(1)};
}

static std::string groupOf(const ProfileRow &kernel, const ProfileRequest &request) {
  if (request.by != ProfileRequest::Grouping::Module)
    return request.by == ProfileRequest::Grouping::Op ? kernel.op : kernel.name;
  SmallVector<StringRef> parts(llvm::split(kernel.module, '.'));
  if (request.depth > 0)
    parts.truncate(std::min<size_t>(parts.size(), request.depth));
  return kernel.module.empty() ? "(no module)" : llvm::join(parts, ".");
}

static std::vector<ProfileRow> rollUp(ArrayRef<ProfileRow> kernels, const ProfileRequest &request) {
  std::vector<ProfileRow> rows;
  llvm::StringMap<size_t> positions;
  for (const ProfileRow &kernel : kernels) {
    auto [entry, isNew] = positions.try_emplace(groupOf(kernel, request), rows.size());
    if (isNew) {
      rows.emplace_back(kernel).name = entry->getKey();
      continue;
    }
    ProfileRow &row = rows[entry->second];
    llvm::append_range(row.nodes, kernel.nodes);
    ++row.steps;
    row.shapes.clear();
    for (auto field : {&ProfileRow::module, &ProfileRow::source})
      if (row.*field != kernel.*field)
        (row.*field).clear();
    row.ms += kernel.ms;
    row.spreadMs += kernel.spreadMs;
    row.wasteMs += kernel.wasteMs;
    row.operations += kernel.operations;
    row.integerOperations += kernel.integerOperations;
    row.bytes += kernel.bytes;
    for (const std::string &cause : kernel.causes)
      if (!llvm::is_contained(row.causes, cause))
        row.causes.push_back(cause);
  }
  auto key = request.sort == ProfileRequest::Order::Time ? &ProfileRow::ms : &ProfileRow::wasteMs;
  llvm::stable_sort(rows,
                    [&](const ProfileRow &a, const ProfileRow &b) { return a.*key > b.*key; });
  return rows;
}

/// In the Trace Event format, whose times are in microseconds.
static void writeTrace(StringRef path, ArrayRef<TimedRun> runs, ArrayRef<ProfileRow> kernels) {
  namespace json = llvm::json;
  json::Array events;
  auto add = [&](StringRef name, StringRef category, Span span, json::Object arguments) {
    events.push_back(json::Object{{"name", jsonText(name)},
                                  {"cat", jsonText(category)},
                                  {"ph", "X"},
                                  {"pid", 1},
                                  {"tid", 1},
                                  {"ts", 1000 * span.start},
                                  {"dur", 1000 * (span.end - span.start)},
                                  {"args", std::move(arguments)}});
  };
  for (auto [number, run] : llvm::enumerate(runs)) {
    add("run", "run", run.whole, json::Object{{"number", number}});
    for (auto [place, span] : run.steps)
      add(kernels[place].name, kernels[place].op, span,
          json::Object{{"nodes", jsonArray(kernels[place].nodes, jsonText)},
                       {"module", jsonText(kernels[place].module)}});
  }
  writeFile(path, format("{0}\n", json::Value(json::Object{{"traceEvents", std::move(events)}})));
}

std::string measureTotals(const Session &session, ArrayRef<NamedTensor> inputs) {
  Startup startup;
  Timings::Clock::time_point start = Timings::Clock::now();
  session.run(inputs, {}, {[&](const Attempt &attempt) { startup = session.startupOf(attempt); }});
  std::string inference = format("{0:F3} ms, for a second run", Timings::millisecondsSince(start));
  return describeTotals(startup, inference, peakMemoryBytes());
}

Profile profile(const Session &session, ArrayRef<NamedTensor> inputs, const ProfileRequest &request,
                Destinations destinations) {
  if (request.runs < 1 || request.warmup < 0 || request.depth < 0)
    throw Error("a profile needs at least one run, and no negative count");
  if (request.depth > 0 && request.by != ProfileRequest::Grouping::Module)
    throw Error("a depth is for module paths\n  hint: add --by module");
  Profile result{.request = request};
  // The row of each step. A step in a loop has one row for all its iterations.
  llvm::DenseMap<size_t, size_t> places, launches;
  // This run makes any variant that the inputs need, and is the only one that looks at tensors.
  auto begin = [&](const Attempt &attempt) {
    if (attempt.options.backend != Backend::Native)
      throw Error("the interpreter has no kernels to profile\n  hint: leave out --backend");
    result.startup = session.startupOf(attempt);
    result.threads =
        attempt.options.threads ? attempt.options.threads : runtime::defaultThreadCount();
    result.kernels.clear();
    places.clear();
    launches.clear();
  };
  auto examine = [&](glassine_phase phase, const glassine_step &step) {
    auto [place, isNew] = places.try_emplace(step.index, result.kernels.size());
    ProfileRow &row =
        isNew ? result.kernels.emplace_back(describe(step)) : result.kernels[place->second];
    launches[step.index] += phase == GLASSINE_BEFORE;
    if (phase == GLASSINE_BEFORE && !isNew) {
      row.operations += step.operations;
      row.integerOperations += step.integer_operations;
      row.bytes += step.bytes;
    }
    if (request.explains &&
        llvm::all_of(ArrayRef(step.iterations, step.loop_depth), std::logical_not()))
      noteDenormals(viewsOf(phase, step), row);
  };
  session.run(inputs, {}, {begin, examine}, destinations);
  for (int64_t run = 0; run < request.warmup; ++run)
    session.run(inputs, {}, {}, destinations);

  std::vector<TimedRun> runs(request.runs);
  auto now = [origin = Timings::Clock::now()] { return Timings::millisecondsSince(origin); };
  for (TimedRun &run : runs) {
    run.steps.reserve(result.kernels.size());
    auto time = [&](glassine_phase phase, const glassine_step &step) {
      // With random ops, this run may reach a step that the first did not.
      auto place = places.find(step.index);
      if (place != places.end() && phase == GLASSINE_BEFORE)
        run.steps.emplace_back(place->second, Span{now()});
      else if (place != places.end())
        run.steps.back().second.end = now();
    };
    // Another variant may get part of the way first, until a guard on data stops it.
    RunHooks timer{[&](const Attempt &) { run.steps.clear(); }, time};
    run.whole.start = now();
    session.run(inputs, {}, timer, destinations);
    run.whole.end = now();
  }
  result.peakBytes = peakMemoryBytes();
  if (request.explains)
    result.limits = measureLimits(result.threads);

  std::vector<double> totals;
  std::vector<std::vector<double>> times(result.kernels.size(), std::vector<double>(runs.size()));
  for (auto [number, run] : llvm::enumerate(runs)) {
    totals.push_back(run.whole.end - run.whole.start);
    for (auto [place, span] : run.steps)
      times[place][number] += span.end - span.start;
  }
  std::tie(result.totalMs, result.spreadMs) = middleAndSpread(totals);
  for (auto [kernel, own] : llvm::zip(result.kernels, times)) {
    std::tie(kernel.ms, kernel.spreadMs) = middleAndSpread(own);
    if (request.explains)
      explain(kernel, result.limits, launches[kernel.number]);
  }
  result.rows = rollUp(result.kernels, request);
  if (!request.tracePath.empty())
    writeTrace(request.tracePath, runs, result.kernels);
  return result;
}

} // namespace glassine
