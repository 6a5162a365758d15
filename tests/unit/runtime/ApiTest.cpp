#include "Harness.h"

#include "runtime/memory/Weights.h"

#include <cfenv>
#include <sys/wait.h>
#include <thread>

namespace glassine::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Storage = Buffer::Storage;

int64_t *at(void *const *buffers, int index) { return static_cast<int64_t *>(buffers[index]); }

void divide(void *const *buffers, const int64_t *, int64_t begin, int64_t end, void *,
            Fault *fault) {
  for (int64_t i = end; i-- > begin;) {
    int64_t divisor = at(buffers, 1)[i];
    if (divisor == 0)
      glassine_record_fault(fault, 0, i, 0);
    at(buffers, 2)[i] = divisor == 0 ? 0 : at(buffers, 0)[i] / divisor;
  }
}

/// Looks up a table of four, by way of scratch memory.
void gather(void *const *buffers, const int64_t *, int64_t begin, int64_t end, void *scratch,
            Fault *fault) {
  auto *staged = static_cast<int64_t *>(scratch);
  for (int64_t i = begin; i < end; ++i) {
    int64_t index = at(buffers, 1)[i];
    if (index > 3)
      glassine_record_fault(fault, 0, i, index);
    staged[i - begin] = at(buffers, 0)[index > 3 ? 0 : index];
  }
  std::copy_n(staged, end - begin, at(buffers, 2) + begin);
}

void count(void *const *buffers, const int64_t *, int64_t begin, int64_t end, void *, Fault *) {
  for (int64_t i = begin; i < end; ++i)
    at(buffers, 0)[i] = i;
}

void copy(void *const *buffers, const int64_t *, int64_t begin, int64_t end, void *, Fault *) {
  std::copy(at(buffers, 0) + begin, at(buffers, 0) + end, at(buffers, 1) + begin);
}

/// y = table[a / b]
class Lookup : public Harness {
protected:
  Lookup() {
    n = symbol("n");
    weights = {10, 11, 12, 13};
    BufferId a = input("a", n), b = input("b", n), y = output("y", n);
    BufferId quotient = buffer("q", Storage::Arena, n);
    program.buffers.push_back({"table", Storage::Weights, constant(32)});
    Launch first = launch("div", divide, {a, b, quotient}, n);
    first.checks = {{Check::Kind::DivisionByZero, 0, {n}}};
    first.report.reads = {{"a", GLASSINE_INT64, a, constant(0), {n}, {constant(1)}}};
    first.report.writes = {
        {"q", GLASSINE_INT64, quotient, constant(1), {constant(1)}, {constant(2)}}};
    Launch second = launch("pick", gather, {quotient + 1, quotient, y}, n);
    second.scratchBytes = bytesOf(n);
    second.checks = {{Check::Kind::IndexOutOfRange, 1, {n}, constant(4)}};
    program.setup = {newDims()};
    program.steps = {first, Allocate{y}, second};
    program.metadata = "{}";
  }

  Slot n;
};

TEST_F(Lookup, DescribesItsSignature) {
  input("fixed", constant(3));
  start();
  const glassine_signature &signature = *api.signature(model);
  ASSERT_EQ(signature.input_count, 3);
  ASSERT_EQ(signature.output_count, 1);
  EXPECT_STREQ(signature.inputs[1].name, "b");
  EXPECT_EQ(signature.inputs[2].dims[0], 3);
  EXPECT_EQ(signature.outputs[0].dims[0], -1);
  EXPECT_STREQ(signature.outputs[0].dim_names[0], "n");
  EXPECT_STREQ(api.metadata(model), "{}");
  EXPECT_EQ(api.thread_count(context), 2);
  EXPECT_EQ(glassine_get_api(GLASSINE_API_VERSION + 1), nullptr);
}

TEST_F(Lookup, ServesChangingShapesFromIndependentContexts) {
  start();
  auto serve = [&] {
    glassine_context *own = nullptr;
    ASSERT_EQ(api.create_context(model, 3, &own, nullptr), GLASSINE_OK);
    for (int64_t size : {3, 0, 300000, 1, 17, 17}) {
      std::vector<int64_t> a(size), b(size, 2), expected(size), y(size);
      for (int64_t i = 0; i < size; ++i) {
        a[i] = i % 8;
        expected[i] = 10 + i % 8 / 2;
      }
      glassine_tensor inputs[] = {{GLASSINE_INT64, 1, &size, a.data(), a.size() * 8},
                                  {GLASSINE_INT64, 1, &size, b.data(), b.size() * 8}};
      glassine_output output = {y.data(), y.size() * 8};
      ASSERT_EQ(api.run(own, inputs, 2, &output, 1, nullptr, nullptr), GLASSINE_OK);
      EXPECT_EQ(y, expected);
    }
    api.destroy_context(own);
  };
  std::jthread first(serve), second(serve);
}

TEST_F(Lookup, AllocatesNothingInSteadyState) {
  start();
  int64_t size = 2, a[] = {1, 2}, b[] = {1, 1};
  glassine_tensor inputs[] = {{GLASSINE_INT64, 1, &size, a, 16}, {GLASSINE_INT64, 1, &size, b, 16}};
  auto allocations = [&] {
    size_t before = allocationCount();
    EXPECT_EQ(api.run(context, inputs, 2, outputs.data(), 1, nullptr, &error), GLASSINE_OK);
    return allocationCount() - before;
  };
  EXPECT_GT(allocations(), 0);
  EXPECT_EQ(allocations(), 0);
}

TEST_F(Lookup, ReportsTheLowestFailingElementAtAnyThreadCount) {
  std::vector<int64_t> ones(1000, 1), divisors = ones;
  divisors[1] = divisors[2] = divisors[999] = 0;
  for (size_t threads : {1, 2, 5}) {
    start(threads);
    EXPECT_EQ(run({ones, divisors}), GLASSINE_RUN_FAILED);
    EXPECT_EQ(message(), "node 'div' (Op): division by zero at element [1]");
    EXPECT_EQ(run({{1, 9}, {1, 1}}), GLASSINE_RUN_FAILED);
    EXPECT_EQ(message(),
              "node 'pick' (Op): index 9 is out of range for an axis of size 4 at element [1]");
    EXPECT_EQ(run({ones, ones}), GLASSINE_OK);
  }
}

TEST_F(Lookup, ChecksGuardsAgainAfterOneFails) {
  program.setup.emplace_back(
      CheckGuard{CheckGuard::Relation::AtMost, n, constant(2), "n", "2", "too long", 1});
  start();
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_EQ(run({{1, 1, 1}, {1, 1, 1}}), GLASSINE_GUARD_FAILED);
    EXPECT_EQ(message(), "node 'pick' (Op): too long\n  it needs n <= 2, but they are 3 and 2\n"
                         "  the inputs have n = 3");
  }
  EXPECT_EQ(run({{1, 1}, {1}}), GLASSINE_GUARD_FAILED);
  EXPECT_EQ(message(),
            "the dimension 'n' is 2 at axis 0 of input 'a', but 1 at axis 0 of input 'b'");
  EXPECT_EQ(run({{2}, {1}}), GLASSINE_OK);
  EXPECT_THAT(result(), ElementsAre(12));
}

TEST_F(Lookup, RefusesBadInputs) {
  start();
  int64_t shape[] = {1, 1}, negative = -1, huge = INT64_MAX, data[] = {1, 1};
  const char *unaligned = reinterpret_cast<char *>(data) + 1;
  std::pair<glassine_tensor, const char *> cases[] = {
      {{GLASSINE_FLOAT64, 1, shape, data, 8}, "is float64[1], but the model wants int64[n]"},
      {{GLASSINE_INT64, 2, shape, data, 8}, "is int64[1, 1], but the model wants int64[n]"},
      {{GLASSINE_INT64, 1, &negative, data, 8}, "is int64[-1], but"},
      {{GLASSINE_INT64, 1, &huge, data, 8}, "too large"},
      {{GLASSINE_INT64, 1, nullptr, data, 8}, "null shape"},
      {{GLASSINE_INT64, 1, shape, data, 4}, "takes 8 bytes, but it has 4"},
      {{GLASSINE_INT64, 1, shape, nullptr, 8}, "data is null"},
      {{GLASSINE_INT64, 1, shape, unaligned, 8}, "not aligned"}};
  for (auto [tensor, cause] : cases) {
    glassine_tensor inputs[] = {tensor, tensor};
    EXPECT_EQ(api.run(context, inputs, 2, outputs.data(), 1, nullptr, &error), GLASSINE_BAD_INPUT);
    EXPECT_THAT(message(), AllOf(HasSubstr("input 'a'"), HasSubstr(cause)));
  }
  EXPECT_EQ(run({{1}}), GLASSINE_BAD_ARGUMENT);
  EXPECT_EQ(api.run(nullptr, nullptr, 0, nullptr, 0, nullptr, nullptr), GLASSINE_BAD_ARGUMENT);
}

TEST_F(Lookup, ChecksTheCallersOutputBuffer) {
  start();
  std::vector<std::vector<int64_t>> feeds = {{1, 2}, {1, 1}};
  outputs[0] = {feeds[0].data(), 8};
  EXPECT_EQ(run(feeds), GLASSINE_OUTPUT_TOO_SMALL);
  EXPECT_EQ(outputs[0].tensor.bytes, 16);
  feeds[0].reserve(3);
  outputs[0] = {feeds[0].data() + 1, 16};
  EXPECT_EQ(run(feeds), GLASSINE_BAD_ARGUMENT);
  EXPECT_EQ(message(), "the buffer for output 'y' overlaps input 'a'");
}

TEST_F(Lookup, ReplacesAnInputWithAnOutput) {
  start();
  std::vector<std::vector<int64_t>> feeds = {{1, 2}, {1, 1}};
  ASSERT_EQ(run(feeds), GLASSINE_OK);
  std::vector<int64_t> expected = result();
  outputs[0] = {feeds[0].data(), 16};
  ASSERT_EQ(run(feeds), GLASSINE_OK);
  EXPECT_EQ(outputs[0].tensor.data, feeds[0].data());
  EXPECT_EQ(feeds[0], expected);
}

TEST_F(Lookup, TakesItsLastOutputAsAnInput) {
  start();
  ASSERT_EQ(run({{1, 2}, {1, 1}}), GLASSINE_OK);
  glassine_tensor inputs[] = {outputs[0].tensor, outputs[0].tensor};
  ASSERT_EQ(api.run(context, inputs, 2, outputs.data(), 1, nullptr, &error), GLASSINE_OK);
  EXPECT_THAT(result(), ElementsAre(11, 11));
}

TEST_F(Lookup, ShowsEachStepToTheHook) {
  start();
  std::vector<std::string> log;
  auto hook = [](void *user, glassine_phase phase, const glassine_step *step) {
    std::string line = std::to_string(step->index) + " " + step->nodes[0].name;
    bool before = phase == GLASSINE_BEFORE;
    if (before ? step->read_count : step->write_count) {
      const glassine_view &view = before ? step->reads[0] : step->writes[0];
      line += std::string(" ") + view.name;
      for (int64_t n : {view.shape[0], view.strides[0], *static_cast<const int64_t *>(view.data)})
        line += " " + std::to_string(n);
    }
    static_cast<std::vector<std::string> *>(user)->push_back(line);
    return 0;
  };
  api.set_hook(context, hook, &log);
  ASSERT_EQ(run({{4, 6}, {2, 2}}), GLASSINE_OK);
  EXPECT_THAT(log, ElementsAre("0 div a 2 1 4", "0 div q 1 2 3", "1 pick", "1 pick"));
}

TEST_F(Lookup, CanBeCancelled) {
  start();
  auto cancel = [](void *user, glassine_phase, const glassine_step *step) {
    EXPECT_EQ(step->index, 0);
    auto *running = static_cast<glassine_context *>(user);
    const glassine_api &api = *glassine_get_api(GLASSINE_API_VERSION);
    glassine_error error;
    EXPECT_EQ(api.run(running, nullptr, 0, nullptr, 0, nullptr, &error), GLASSINE_BAD_ARGUMENT);
    EXPECT_THAT(error.message, HasSubstr("already running"));
    api.set_cancelled(running, 1);
    return 0;
  };
  api.set_hook(context, cancel, context);
  EXPECT_EQ(run({{1}, {1}}), GLASSINE_CANCELLED);
  api.set_cancelled(context, 0);
  api.set_hook(context, [](void *, glassine_phase, const glassine_step *) { return 1; }, nullptr);
  EXPECT_EQ(run({{1}, {1}}), GLASSINE_CANCELLED);
  api.set_hook(context, nullptr, nullptr);
  EXPECT_EQ(run({{1}, {1}}), GLASSINE_OK);
}

TEST_F(Lookup, RunsInTheDefaultFloatingPointEnvironment) {
  start();
  auto isRoundingOddly = [](void *, glassine_phase, const glassine_step *) -> int {
    return std::fegetround() != FE_TONEAREST;
  };
  api.set_hook(context, isRoundingOddly, nullptr);
  std::fesetround(FE_UPWARD);
  EXPECT_EQ(run({{1}, {1}}), GLASSINE_OK);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
}

TEST_F(Lookup, SurvivesFork) {
  start();
  ASSERT_EQ(run({{1, 2}, {1, 1}}), GLASSINE_OK);
  for (bool runsAgain : {false, true}) {
    pid_t child = fork();
    if (child == 0) {
      alarm(20);
      bool ok = !runsAgain || (run({{3, 0}, {1, 1}}) == GLASSINE_OK && result()[0] == 13);
      api.destroy_context(context);
      _exit(!ok);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
}

TEST_F(Lookup, RefusesBadWeights) {
  std::string good = weightsFile(), newer = good;
  newer[8] = 2;
  std::pair<std::string, const char *> cases[] = {
      {"", "is empty"},
      {"version https://git-lfs", "not a Glassine weights file"},
      {good.substr(0, 100), "cut short"},
      {good.substr(0, good.size() - 1), "with 31 of 32 bytes"},
      {newer, "format version 2"},
      {weightsHeader("identit", 0), "another compilation"},
      {weightsHeader("identity", 0), "end before 'table'"}};
  for (const auto &[bytes, cause] : cases) {
    writeFile(weightsPath, bytes);
    EXPECT_EQ(open(weightsPath), GLASSINE_BAD_WEIGHTS);
    EXPECT_THAT(message(), AllOf(HasSubstr(weightsPath), HasSubstr(cause)));
  }
  EXPECT_EQ(open(weightsPath + ".absent"), GLASSINE_BAD_WEIGHTS);
  EXPECT_THAT(message(), HasSubstr("No such file"));
}

TEST_F(Lookup, RefusesACpuThatLacksAFeature) {
  // No CPU has both of these.
  program.cpuFeatures = {"xop", "avx512f"};
  program.cpu = "chimera";
  EXPECT_EQ(open(weightsPath), GLASSINE_UNSUPPORTED_CPU);
  EXPECT_THAT(message(), HasSubstr("'chimera', and this one lacks"));
}

/// y = [0, 1, ..., limit - 1]
class Range : public Harness {
protected:
  Range() {
    BufferId limit = input("limit", constant(1));
    Slot zero = constant(0);
    program.setup = {newDims()};
    Slot n = symbol("n");
    BufferId counted = buffer("counted", Storage::Heap, n), y = output("y", n);
    program.steps = {ReadDim{n, limit, zero},
                     newDims(),
                     Allocate{counted},
                     launch("count", count, {counted}, n),
                     Allocate{y},
                     launch("copy", copy, {counted, y}, n)};
  }
};

TEST_F(Range, AsksTheAllocatorForSizesThatDependOnData) {
  start();
  std::vector<int64_t> memory;
  auto allocate = [](void *user, size_t, size_t bytes) -> void * {
    auto &vector = *static_cast<std::vector<int64_t> *>(user);
    vector.resize(bytes / 8);
    return bytes > 100 ? nullptr : vector.data();
  };
  glassine_allocator allocator = {allocate, &memory};
  ASSERT_EQ(run({{3}}, &allocator), GLASSINE_OK);
  EXPECT_THAT(memory, ElementsAre(0, 1, 2));
  EXPECT_EQ(result(), memory);
  EXPECT_EQ(run({{100}}, &allocator), GLASSINE_OUT_OF_MEMORY);
}

TEST_F(Range, RefusesAbsurdSizes) {
  start();
  std::pair<int64_t, const char *> cases[] = {
      {-1, "'counted' would have -8 bytes"}, {1LL << 50, "too many"}, {INT64_MAX, "overflows"}};
  for (auto [limit, cause] : cases) {
    EXPECT_EQ(run({{limit}}), GLASSINE_RUN_FAILED);
    EXPECT_THAT(message(), HasSubstr(cause));
  }
  EXPECT_EQ(run({{0}}), GLASSINE_OK);
  EXPECT_THAT(result(), ElementsAre());
}

} // namespace
} // namespace glassine::runtime
