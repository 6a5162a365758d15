#include "import/custom/ShapeRule.h"

#include "import/Limits.h"

#include <deque>

namespace glassine {
namespace {

/// The compiler's side of one call of a rule.
class Inference : public glassine_inference {
public:
  Inference(Node &imported, const glassine_custom_node &described)
      : glassine_inference{.node = described}, imported(imported) {
    for (Value input : imported.inputs())
      types.push_back(input ? exportType(input) : glassine_type{});
    inputs = types.data();
    add_output = [](glassine_inference *self, int32_t dtype, size_t rank,
                    const glassine_dim *shape) {
      attempt(self, [&](Inference &own) { own.addOutput(dtype, {shape, rank}); });
    };
    combine = [](glassine_inference *self, glassine_dim a, glassine_arithmetic arithmetic,
                 glassine_dim b) {
      glassine_dim result{};
      attempt(self, [&](Inference &own) {
        result = own.exportDim(apply(own.importDim(a), arithmetic, own.importDim(b)));
      });
      return result;
    };
    holds = [](glassine_inference *self, glassine_dim a, glassine_relation relation,
               glassine_dim b) {
      int answer = -1;
      attempt(self, [&](Inference &own) {
        answer = own.decide(own.importDim(a), relation, own.importDim(b));
      });
      return answer;
    };
    describe = [](glassine_inference *self, glassine_dim dim) {
      const char *text = "?";
      attempt(self, [&](Inference &own) {
        text = own.texts.emplace_back(own.importDim(dim).str()).c_str();
      });
      return text;
    };
    fail = [](glassine_inference *self, const char *message) {
      attempt(self, [&](Inference &) { throw ModelError(message ? message : "it is refused"); });
      return 1;
    };
  }

  SmallVector<Call::Result, 2> run(const glassine_custom_op &op) {
    int status = op.infer(op.user, this);
    if (thrown)
      std::rethrow_exception(thrown);
    check(status == 0, "its shape rule returned the status {0}", status);
    return std::move(outputs);
  }

private:
  /// No exception may cross the user's function, so the first is kept until it has returned.
  static void attempt(glassine_inference *self, function_ref<void(Inference &)> work) noexcept {
    auto &own = *static_cast<Inference *>(self);
    try {
      if (!own.thrown)
        work(own);
    } catch (...) {
      own.thrown = std::current_exception();
    }
  }

  glassine_dim exportDim(const Dim &dim) {
    if (dim.isConstant())
      return {dim.constantTerm()};
    // An input's dims are within the importer's limit, and a few operations on them are far below.
    constexpr int64_t limit = limits::maxDimComplexity * limits::maxShapeTerms;
    check(dim.complexity() <= limit && formulas.size() < limits::maxListElements,
          "its shape rule's arithmetic on sizes grows too long");
    formulas.push_back(dim);
    return {0, formulas.size()};
  }

  Dim importDim(glassine_dim dim) const {
    check(dim.formula <= formulas.size(), "its shape rule uses a size that it was not given");
    check(dim.formula != 0 || dim.value != GLASSINE_SIZE_FROM_RUN,
          "its shape rule computes with a size that only the function can tell");
    return dim.formula == 0 ? Dim(dim.value) : formulas[dim.formula - 1];
  }

  const glassine_dim *exportDims(ArrayRef<Dim> dims) {
    return lists.emplace_back(llvm::map_to_vector(dims, [&](auto &dim) { return exportDim(dim); }))
        .data();
  }

  glassine_type exportType(Value input) {
    std::optional<Shape> values = imported.values().dimsOf(input);
    return {static_cast<int32_t>(dtypeOf(input)), shapeOf(input).size(), exportDims(shapeOf(input)),
            values ? exportDims(*values) : nullptr};
  }

  static Dim apply(const Dim &a, glassine_arithmetic arithmetic, const Dim &b) {
    switch (arithmetic) {
    case GLASSINE_ADD:
      return a + b;
    case GLASSINE_SUBTRACT:
      return a - b;
    case GLASSINE_MULTIPLY:
      return a * b;
    case GLASSINE_FLOOR_DIVIDE:
      check(b != 0, "its shape rule divides by zero");
      return floorDiv(a, b);
    case GLASSINE_MIN:
      return min(a, b);
    case GLASSINE_MAX:
      return max(a, b);
    }
    throw ModelError("its shape rule asks for an unknown kind of arithmetic");
  }

  /// Where nothing tells, a symbolic size is taken to be large, and equal to what it is compared
  /// with unless that is 0 or 1.
  bool decide(const Dim &a, glassine_relation relation, const Dim &b) {
    constexpr StringRef reason = "compiled for another answer to a comparison in its shape rule";
    if (relation == GLASSINE_AT_MOST)
      return imported.assumptions().decide(isAtMost(a, b), !b.isConstant(), reason);
    check(relation == GLASSINE_EQUAL, "its shape rule asks for an unknown relation");
    auto isTiny = [](const Dim &dim) { return dim == 0 || dim == 1; };
    bool isUnlikely = (a.isSymbol() && isTiny(b)) || (b.isSymbol() && isTiny(a));
    return imported.assumptions().decide(isEqual(a, b), !isUnlikely, reason);
  }

  void addOutput(int32_t code, ArrayRef<glassine_dim> dims) {
    size_t index = outputs.size();
    std::optional<DType> dtype = dtypeFromOnnx(code);
    if (!dtype || isList(*dtype))
      glassine::fail<ModelError>("its shape rule gives output {0} the unknown element type {1}",
                                 index, code);
    check(dims.size() <= limits::maxRank,
          "its shape rule gives output {0} the rank {1}, above the limit of {2}", index,
          dims.size(), limits::maxRank);
    check(dims.empty() || dims.data(), "its shape rule gives output {0} a null shape", index);
    std::string negative = format("its shape rule gives output {0} a negative size", index);
    Shape shape;
    for (glassine_dim dim : dims)
      shape.push_back(dim.formula == 0 && dim.value == GLASSINE_SIZE_FROM_RUN
                          ? Dim(dim.value)
                          : imported.extent(importDim(dim), negative));
    outputs.push_back({*dtype, shape});
  }

  Node &imported;
  /// A `glassine_dim`'s `formula` counts these from 1.
  std::vector<Dim> formulas;
  /// What the rule is given pointers to.
  std::vector<glassine_type> types;
  std::deque<SmallVector<glassine_dim>> lists;
  std::deque<std::string> texts;
  SmallVector<Call::Result, 2> outputs;
  std::exception_ptr thrown;
};

} // namespace

SmallVector<Call::Result, 2> applyShapeRule(const glassine_custom_op &op, Node &node,
                                            const glassine_custom_node &described) {
  return Inference(node, described).run(op);
}

} // namespace glassine
