#include "import/Loops.h"
#include "import/ops/Bounds.h"
#include "import/ops/Ops.h"
#include "import/ops/layers/Quantization.h"

#include "llvm/ADT/StringSwitch.h"

namespace glassine {

using enum ScalarFn;

namespace {

/// One of the functions that the attribute 'activations' names, with its parameters.
struct Activation {
  Value operator()(Node &node, Value x) const {
    if (clip)
      x = node.map(Min, {node.map(Max, {x, -*clip}), *clip});
    auto isAbove = [&](double bound) { return node.map(Less, {bound, x}); };
    auto affine = [&] { return node.map(Add, {node.map(Mul, {x, alpha}), beta}); };
    if (name == "sigmoid" || name == "tanh")
      return node.map(name == "tanh" ? Tanh : Sigmoid, {x});
    if (name == "relu")
      return node.map(Max, {x, 0.0});
    if (name == "affine")
      return affine();
    if (name == "leakyrelu")
      return node.map(Select, {isAbove(0), x, node.map(Mul, {x, alpha})});
    if (name == "thresholdedrelu")
      return node.map(Select, {isAbove(alpha), x, 0.0});
    if (name == "scaledtanh")
      return node.map(Mul, {node.map(Tanh, {node.map(Mul, {x, beta})}), alpha});
    if (name == "hardsigmoid")
      return node.map(Min, {node.map(Max, {affine(), 0.0}), 1});
    if (name == "elu")
      return node.map(Select, {isAbove(0), x, node.map(Mul, {node.map(Expm1, {x}), alpha})});
    Value magnitude = node.map(Abs, {x});
    if (name == "softsign")
      return node.map(Div, {x, node.map(Add, {magnitude, 1})});
    check(name == "softplus", "there is no activation '{0}'", name);
    return node.map(Add, {node.map(Max, {x, 0.0}),
                          node.map(Log1p, {node.map(Exp, {node.map(Neg, {magnitude})})})});
  }

  std::string name;
  double alpha = 0, beta = 0;
  std::optional<double> clip;
};

/// Each function that has a parameter takes the next of that list, or else its own op's default.
std::vector<Activation> activationsOf(Node &node, ArrayRef<StringRef> defaults,
                                      int64_t directions) {
  std::vector<std::string> names = node.stringsAttr("activations");
  if (names.empty())
    for (int64_t direction = 0; direction < directions; ++direction)
      names.insert(names.end(), defaults.begin(), defaults.end());
  check(names.size() >= directions * defaults.size(), "it needs {0} activations, not {1}",
        directions * defaults.size(), names.size());
  SmallVector<float> alphaList = node.floatsAttr("activation_alpha"),
                     betaList = node.floatsAttr("activation_beta");
  ArrayRef<float> alphas = alphaList, betas = betaList;
  std::vector<Activation> activations;
  for (StringRef given : names) {
    Activation &activation = activations.emplace_back(given.lower());
    using Defaults = std::pair<std::optional<double>, std::optional<double>>;
    auto [alpha, beta] = llvm::StringSwitch<Defaults>(activation.name)
                             .Cases("affine", "scaledtanh", {1, activation.name == "scaledtanh"})
                             .Case("leakyrelu", {0.01F, std::nullopt})
                             .Cases("thresholdedrelu", "elu", {1, std::nullopt})
                             .Case("hardsigmoid", {0.2F, 0.5F})
                             .Default({});
    if (alpha)
      activation.alpha = alphas.empty() ? *alpha : alphas.consume_front();
    if (beta)
      activation.beta = betas.empty() ? *beta : betas.consume_front();
    if (node.hasAttr("clip"))
      activation.clip = node.floatAttr("clip");
  }
  return activations;
}

/// The weights have no scale if they are floats. Otherwise `x` is quantised by its own range.
Value project(Node &node, Value x, const Quantized &weights) {
  return weights.scale ? quantizedProduct(node, quantizeByRange(node, x), weights)
                       : node.emit().matMul(x, weights.values);
}

/// One direction of a recurrent layer, as its cell sees it.
struct Layer {
  /// The gates from `first` on, of a tensor that has them side by side along its last axis.
  Value gates(Value all, int64_t first, int64_t count = 1) const {
    return sliceAxis(node, all, rankOf(all) - 1, hidden * first, hidden * count);
  }
  Value add(Value a, Value b) const { return b ? node.map(Add, {a, b}) : a; }
  Value mul(Value a, Value b) const { return node.map(Mul, {a, b}); }

  Node &node;
  Dim hidden;
  /// [hidden, gates * hidden]. Only an LSTM's may be quantised, and that takes all gates at once.
  Quantized recurrence;
  Value recurrenceBias;
  /// The peephole weights of an LSTM, if it has them.
  Value peepholes;
  ArrayRef<Activation> activations;
};

/// The next states from the last, and from the input's share of each gate.
using Cell = SmallVector<Value> (*)(const Layer &layer, Value fromInput, ArrayRef<Value> states);

Value recur(const Layer &layer, Value h, int64_t first, int64_t count) {
  Quantized weights = layer.recurrence;
  weights.values = layer.gates(weights.values, first, count);
  return layer.add(project(layer.node, h, weights),
                   layer.recurrenceBias ? layer.gates(layer.recurrenceBias, first, count)
                                        : nullptr);
}

SmallVector<Value> plainCell(const Layer &layer, Value fromInput, ArrayRef<Value> states) {
  return {layer.activations[0](layer.node, layer.add(recur(layer, states[0], 0, 1), fromInput))};
}

/// The gates are update, reset and candidate.
SmallVector<Value> gruCell(const Layer &layer, Value fromInput, ArrayRef<Value> states) {
  Node &node = layer.node;
  Value h = states[0];
  Value both =
      layer.activations[0](node, layer.add(recur(layer, h, 0, 2), layer.gates(fromInput, 0, 2)));
  Value update = layer.gates(both, 0), reset = layer.gates(both, 1);
  Value fromState = node.flagAttr("linear_before_reset") ? layer.mul(reset, recur(layer, h, 2, 1))
                                                         : recur(layer, layer.mul(reset, h), 2, 1);
  Value candidate = layer.activations[1](node, layer.add(fromState, layer.gates(fromInput, 2)));
  return {layer.add(layer.mul(node.map(Sub, {1, update}), candidate), layer.mul(update, h))};
}

/// The gates are input, output, forget and candidate, and the first three have peepholes.
SmallVector<Value> lstmCell(const Layer &layer, Value fromInput, ArrayRef<Value> states) {
  Node &node = layer.node;
  Value sums = layer.add(recur(layer, states[0], 0, 4), fromInput), c = states[1];
  auto gate = [&](int64_t number) {
    Value peep = layer.peepholes ? layer.mul(layer.gates(layer.peepholes, number), c) : nullptr;
    return layer.activations[0](node, layer.add(layer.gates(sums, number), peep));
  };
  Value input = gate(0),
        forget = node.flagAttr("input_forget") ? node.map(Sub, {1, input}) : gate(2);
  c = layer.add(layer.mul(forget, c),
                layer.mul(input, layer.activations[1](node, layer.gates(sums, 3))));
  // The bound is on the gates' sums, and not on the cell's state.
  Activation squash = layer.activations[2];
  squash.clip.reset();
  return {layer.mul(gate(1), squash(node, c)), c};
}

struct CellKind {
  Cell cell;
  int64_t gates, states;
  SmallVector<StringRef> activations;
};

class Recurrence {
public:
  Recurrence(Node &node, const CellKind &kind)
      : node(node), kind(kind), dtype(dtypeOf(node.input(0))) {
    node.widenInputs();
    check(rankOf(node.input(0)) == 3 && rankOf(node.input(2)) == 3, "X and R must have rank 3");
    x = isBatchFirst ? node.emit().transpose(node.input(0), {1, 0, 2}) : node.input(0);
    length = shapeOf(x)[0], batch = shapeOf(x)[1],
    hidden = shapeOf(node.input(2))[isQuantized ? 1 : 2];
    if (node.hasAttr("hidden_size"))
      hidden = node.unify(hidden, node.intAttr("hidden_size"), "R does not fit 'hidden_size'");
    activations = activationsOf(node, kind.activations, directions);
    if (Value given = node.optionalInput(4)) {
      given = node.conform(given, batch, "'sequence_lens' needs one element for each sequence");
      lengths = node.emit().cast(withTrailingAxes(node, given, 1), DType::I64);
      requireWithin(node, lengths, 0, length,
                    "'sequence_lens' must be from 0 to the number of steps");
      if (isQuantized) {
        // Steps that no sequence reaches must not extend the range that the input is quantised to.
        Value longest = node.emit().reduce(Reduction::Max, lengths, {0, 1});
        x = node.map(Select,
                     {node.map(Less, {node.emit().iota({length, 1, 1}, 0), longest}), x, 0.0});
      }
    }
  }

  Value import() {
    // Each output, for each direction.
    std::vector<SmallVector<Value>> parts(1 + kind.states);
    for (int64_t number = 0; number < directions; ++number) {
      Iteration last = run(number);
      parts[0].push_back(node.emit().reshape(last.scanned[0], {length, 1, batch, hidden}));
      for (auto [state, value] : llvm::enumerate(last.carried))
        parts[1 + state].push_back(node.emit().reshape(value, {1, batch, hidden}));
    }
    for (size_t index = 0; index < node.outputCount(); ++index) {
      Value all = node.emit().concat(parts[index], index == 0 ? 1 : 0);
      if (isBatchFirst)
        all = node.emit().transpose(all, index == 0 ? Axes{2, 0, 1, 3} : Axes{1, 0, 2});
      node.setOutput(index, node.emit().cast(all, dtype));
    }
    return node.outputs().front();
  }

private:
  /// One direction's part of an operand. Null if that is left out.
  Value partOf(Value operand, int64_t number, Shape shape, StringRef name) {
    if (!operand)
      return operand;
    shape.insert(shape.begin(), directions);
    return pickAlong(
        node,
        node.conform(operand, shape,
                     format("{0} must have the shape [{1}]", name, llvm::iterator_range(shape))),
        0, number);
  }

  /// One direction's W or R, as [depth, gates * hidden].
  Quantized weightsOf(size_t index, int64_t number, const Dim &depth, StringRef name) {
    Dim width = hidden * kind.gates;
    if (!isQuantized)
      return {
          node.emit().transpose(partOf(node.input(index), number, {width, depth}, name), {1, 0})};
    auto parameter = [&](size_t offset, StringRef what) {
      Value all = node.input(6 + 2 * index + offset);
      return partOf(all, number, rankOf(all) == 2 ? Shape{width} : Shape{},
                    format("{0}_{1}", name, what));
    };
    return {partOf(node.input(index), number, {depth, width}, name), parameter(0, "scale"),
            parameter(1, "zero_point")};
  }

  Iteration run(int64_t number) {
    Dim width = hidden * kind.gates;
    Value bias = partOf(node.optionalInput(3), number, {2 * width}, "B");
    Layer layer{node,
                hidden,
                weightsOf(2, number, hidden, "R"),
                nullptr,
                partOf(node.optionalInput(7), number, {3 * hidden}, "P"),
                ArrayRef(activations).drop_front(number * kind.activations.size())};
    // The input's share of every step is one large product.
    Value fromInput = project(node, x, weightsOf(1, number, shapeOf(x)[2], "W"));
    if (bias) {
      fromInput = layer.add(fromInput, layer.gates(bias, 0, kind.gates));
      layer.recurrenceBias = layer.gates(bias, kind.gates, kind.gates);
    }

    Iteration first;
    for (int64_t state = 0; state < kind.states; ++state) {
      Value given = node.optionalInput(5 + state);
      if (given && isBatchFirst && rankOf(given) == 3)
        given = node.emit().transpose(given, {1, 0, 2});
      first.carried.push_back(given ? partOf(given, number, {batch, hidden}, "an initial state")
                                    : filled(node, dtypeOf(x), {batch, hidden}, 0));
    }

    bool isBackward = direction == "reverse" || number == 1;
    Iteration last = emitLoop(node, length, first, [&](const Dim &step, ArrayRef<Value> states) {
      Dim time = isBackward ? length - 1 - step : step;
      Value isWithin = lengths ? node.map(Less, {node.scalar(time), lengths}) : nullptr;
      SmallVector<Value> live(states);
      // Nor does a sequence that has ended count towards the range of the states.
      if (lengths && isQuantized)
        live[0] = node.map(Select, {isWithin, live[0], 0.0});
      Iteration next{kind.cell(layer, pickAlong(node, fromInput, 0, time), live)};
      next.scanned = {next.carried.front()};
      if (lengths) {
        // Past a sequence's end its states stand still, so going backwards it starts at that end.
        next.scanned[0] = node.map(Select, {isWithin, next.scanned[0], 0.0});
        for (auto [state, before] : llvm::zip(next.carried, states))
          state = node.map(Select, {isWithin, state, before});
      }
      return next;
    });
    // A sequence without steps has no last state. ONNX leaves it open, and ONNX Runtime gives
    // zeros.
    if (lengths)
      for (Value &state : last.carried)
        state = node.map(Select, {node.map(Less, {0.0, lengths}), state, 0.0});
    if (isBackward)
      last.scanned[0] = reversed(node, last.scanned[0], 0);
    return last;
  }

  Node &node;
  const CellKind &kind;
  DType dtype;
  /// DynamicQuantizeLSTM has W and R transposed, and their scales and zero points as its last
  /// inputs.
  bool isQuantized = isInteger(dtypeOf(node.input(1)));
  bool isBatchFirst = node.flagAttr("layout");
  StringRef direction = node.choiceAttr("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = direction == "bidirectional" ? 2 : 1;
  Value x, lengths;
  Dim length, batch, hidden;
  std::vector<Activation> activations;
};

Value importRNN(Node &node) { return Recurrence(node, {plainCell, 1, 1, {"Tanh"}}).import(); }

Value importGRU(Node &node) {
  return Recurrence(node, {gruCell, 3, 1, {"Sigmoid", "Tanh"}}).import();
}

Value importLSTM(Node &node) {
  return Recurrence(node, {lstmCell, 4, 2, {"Sigmoid", "Tanh", "Tanh"}}).import();
}

} // namespace

OpFamily recurrenceOps() {
  return {
      {"GRU", importGRU},
      {"LSTM", importLSTM},
      {"RNN", importRNN},
      {"com.microsoft.DynamicQuantizeLSTM", importLSTM},
  };
}

} // namespace glassine
