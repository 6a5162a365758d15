#include "Harness.h"

#include "interp/Interpreter.h"

namespace glassine {
namespace {

Tensor flags(ArrayRef<int64_t> shape, std::initializer_list<bool> values) {
  return Tensor::of<bool>(shape, values);
}

/// What a session does for one run, with the interpreter as its engine.
struct Served {
  Served(StringRef graph, const std::vector<NamedTensor> &inputs) {
    specialization.retry(ExampleRun(inputs), [&] {
      ++attempts;
      Imported variant(graph, specialization);
      std::vector<Tensor> fed;
      for (const auto &[name, tensor] : inputs)
        if (!specialization.bound.contains(name))
          fed.push_back(tensor);
      output = variant.run(fed);
    });
  }

  Specialization specialization;
  int attempts = 0;
  std::string output;
};

std::vector<Guess> guessesIn(const Imported &model) {
  std::vector<Guess> guesses;
  model.graph().walk([&](GuardOp guard) {
    if (std::optional<Guess> guess = guard.getGuess())
      guesses.push_back(*guess);
  });
  return guesses;
}

TEST(Specialization, AnAnswerIsTheLikelyOneUntilThatIsRefuted) {
  Specialization specialization;
  ExampleRun run({});
  EXPECT_EQ(specialization.answerTo("q", false), false);
  GuardError no("", guessOf("q", false)), yes("", guessOf("q", true));
  EXPECT_TRUE(specialization.refine(no, run));
  EXPECT_FALSE(specialization.refine(no, run));
  EXPECT_EQ(specialization.answerTo("q", false), true);
  EXPECT_TRUE(specialization.refine(yes, run));
  EXPECT_EQ(specialization.answerTo("q", false), std::nullopt);
  EXPECT_EQ(specialization.answerTo("another", false), false);
  EXPECT_FALSE(specialization.witness);
}

TEST(Specialization, AFailureThatTeachesNothingIsRethrown) {
  auto attemptsUntilThrown = [](auto error) {
    int attempts = 0;
    auto attempt = [&] {
      ++attempts;
      throw decltype(error)(error);
    };
    EXPECT_THROW(Specialization().retry(ExampleRun({{"x", counting(2)}}), attempt),
                 decltype(error));
    return attempts;
  };
  EXPECT_EQ(attemptsUntilThrown(GuardError("")), 2);
  EXPECT_EQ(attemptsUntilThrown(NeedsInputs("")), 2);
  EXPECT_EQ(attemptsUntilThrown(NeedsInputs("", {"x"})), 2);
  EXPECT_EQ(attemptsUntilThrown(NeedsInputs("", {"absent"})), 1);
  EXPECT_EQ(attemptsUntilThrown(ModelError("")), 1);
}

TEST(Specialization, RetryingEnds) {
  Guess next = 0;
  EXPECT_THROW(Specialization().retry(ExampleRun({}), [&] { throw GuardError("", next++); }),
               GuardError);
  EXPECT_EQ(next, Specialization::maxFailedGuards);
}

TEST(Specialization, OnlyWhatTheModelNeedsIsFixed) {
  Served sum("(float[] x, int64[1] axes) => (y) { y = ReduceSum<keepdims = 0>(x, axes) }",
             {{"x", counting({2, 2})}, {"axes", integers({1})}});
  EXPECT_EQ(sum.output, "float32[2] 3 7");
  EXPECT_THAT(sum.specialization.bound, ElementsAre(testing::Key("axes")));
  EXPECT_EQ(sum.specialization.witness.value().at("x"), Extents({2, 2}));
  EXPECT_TRUE(sum.specialization.refuted.empty());
}

TEST(Specialization, AGuessKeepsItsNameWhateverWasAskedBefore) {
  StringRef graph = R"((float[2] x, bool c, bool[2] p) => (b, a) {
    a = If(c) <then_branch = t () => (r) { kept = Compress(x, p) r = Squeeze(kept) },
               else_branch = e () => (s) { s = ReduceSum<keepdims = 0>(x) }>
    other = Compress(x, p)
    b = Squeeze(other)
  })";
  std::vector<Guess> taken = guessesIn(Imported(graph));
  ASSERT_EQ(taken.size(), 3);
  std::vector<Guess> notTaken = guessesIn(Imported(graph, {.refuted = {taken.front()}}));
  ASSERT_EQ(notTaken.size(), 2);
  EXPECT_NE(notTaken.front(), taken.front());
  EXPECT_EQ(notTaken.back(), taken.back());
}

TEST(Specialization, ALoopIsUnrolledOnlyWhereItsIterationsDiffer) {
  StringRef graph = R"((float[2] x, bool[n, 2] p, int64 trips) => (y) <int64 zero = {0}> {
    y = Loop(trips, "", zero) <body = l (int64 i, bool go, int64 v) => (on, u) {
      on = Identity(go)
      row = Gather(p, i)
      kept = Compress(x, row)
      squeezed = Squeeze(kept)
      shape = Shape(squeezed)
      rank = Size(shape)
      u = Add(v, rank)
    }>
  })";
  auto serve = [&](std::initializer_list<bool> rows) {
    return Served(
        graph,
        {{"x", counting(2)}, {"p", flags({3, 2}, rows)}, {"trips", Tensor::scalar(DType::I64, 3)}});
  };
  Served alike = serve({true, false, false, true, true, false});
  EXPECT_EQ(alike.output, "int64[] 0");
  EXPECT_EQ(alike.attempts, 2);
  Served firstDiffers = serve({true, false, true, true, true, true});
  EXPECT_EQ(firstDiffers.output, "int64[] 2");
  EXPECT_EQ(Imported(graph, firstDiffers.specialization).count("gl.loop"), 1);
  Served alternating = serve({true, true, true, false, true, true});
  EXPECT_EQ(alternating.output, "int64[] 2");
  EXPECT_EQ(Imported(graph, alternating.specialization).count("gl.loop"), 0);
}

} // namespace
} // namespace glassine
