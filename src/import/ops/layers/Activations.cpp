#include "import/ops/Ops.h"

namespace glassine {

using enum ScalarFn;

/// `x`, or `negative` where `x` is below zero.
static Value belowZero(Node &node, Value x, Value negative) {
  return node.map(Select, {node.map(Less, {x, 0}), negative, x});
}

static Value importRelu(Node &node) { return node.map(Max, {node.input(0), 0}); }

static Value importLeakyRelu(Node &node) {
  Value x = node.input(0);
  return belowZero(node, x, node.map(Mul, {x, node.floatAttr("alpha", 0.01F)}));
}

static Value importPRelu(Node &node) {
  Value x = node.input(0);
  Value scaled = node.conform(node.map(Mul, {x, node.input(1)}), shapeOf(x),
                              "the slope does not broadcast to the input");
  return belowZero(node, x, scaled);
}

static Value elu(Node &node, Value x, float alpha) {
  return belowZero(node, x, node.map(Mul, {node.map(Expm1, {x}), alpha}));
}

static Value importElu(Node &node) { return elu(node, node.input(0), node.floatAttr("alpha", 1)); }

static Value importSelu(Node &node) {
  return node.map(Mul, {elu(node, node.input(0), node.floatAttr("alpha", 1.6732632F)),
                        node.floatAttr("gamma", 1.050701F)});
}

static Value importCelu(Node &node) {
  Value x = node.input(0);
  float alpha = node.floatAttr("alpha", 1);
  return belowZero(node, x, node.map(Mul, {node.map(Expm1, {node.map(Div, {x, alpha})}), alpha}));
}

static Value hardSigmoid(Node &node, Value x, double alpha, double beta) {
  Value line = node.map(Add, {node.map(Mul, {x, alpha}), beta});
  return node.map(Min, {node.map(Max, {line, 0}), 1});
}

static Value importHardSigmoid(Node &node) {
  return hardSigmoid(node, node.input(0), node.floatAttr("alpha", 0.2F),
                     node.floatAttr("beta", 0.5F));
}

static Value importHardSwish(Node &node) {
  Value x = node.input(0);
  return node.map(Mul, {x, hardSigmoid(node, x, 1.0 / 6, 0.5)});
}

/// log(1 + exp(x)), in a form that neither overflows nor loses small results.
static Value importSoftplus(Node &node) {
  Value x = node.input(0);
  Value tail = node.map(Log1p, {node.map(Exp, {node.map(Neg, {node.map(Abs, {x})})})});
  return node.map(Add, {node.map(Max, {x, 0}), tail});
}

static Value importMish(Node &node) {
  return node.map(Mul, {node.input(0), node.map(Tanh, {importSoftplus(node)})});
}

static Value importSoftsign(Node &node) {
  Value x = node.input(0);
  return node.map(Div, {x, node.map(Add, {node.map(Abs, {x}), 1})});
}

static Value importGelu(Node &node) {
  bool isExact = node.choiceAttr("approximate", {"none", "tanh"}) == "none";
  return node.map(isExact ? Gelu : GeluTanh, {node.input(0)});
}

static Value importSwish(Node &node) {
  Value x = node.input(0);
  return node.map(Mul, {x, node.map(Sigmoid, {node.map(Mul, {x, node.floatAttr("alpha", 1)})})});
}

/// An activation of the first input, times the second.
template <Value (*Activation)(Node &)>
static Value importGated(Node &node) {
  Value linear = node.conform(node.input(1), shapeOf(node.input(0)), "A and B differ in shape");
  return node.map(Mul, {Activation(node), linear});
}

static Value importThresholdedRelu(Node &node) {
  Value x = node.input(0);
  return node.map(Select, {node.map(Less, {node.floatAttr("alpha", 1), x}), x, 0});
}

static Value importShrink(Node &node) {
  DType dtype = dtypeOf(node.input(0));
  Value x = node.emit().cast(node.input(0), isFloat(dtype) ? dtype : DType::F64);
  float bias = node.floatAttr("bias", 0), lambda = node.floatAttr("lambd", 0.5F);
  Value above = node.map(Select, {node.map(Less, {lambda, x}), node.map(Sub, {x, bias}), 0});
  return node.emit().cast(
      node.map(Select, {node.map(Less, {x, -lambda}), node.map(Add, {x, bias}), above}), dtype);
}

OpFamily activationOps() {
  return {
      {"Celu", inFloat32<importCelu>},
      {"Elu", inFloat32<importElu>},
      {"GeGLU", inFloat32<importGated<importGelu>>},
      {"Gelu", importGelu},
      {"HardSigmoid", inFloat32<importHardSigmoid>},
      {"HardSwish", inFloat32<importHardSwish>},
      {"LeakyRelu", inFloat32<importLeakyRelu>},
      {"Mish", inFloat32<importMish>},
      {"PRelu", importPRelu},
      {"Relu", importRelu},
      {"Selu", inFloat32<importSelu>},
      {"Shrink", inFloat32<importShrink>},
      {"Softplus", inFloat32<importSoftplus>},
      {"Softsign", inFloat32<importSoftsign>},
      {"SwiGLU", inFloat32<importGated<importSwish>>},
      {"Swish", inFloat32<importSwish>},
      {"ThresholdedRelu", inFloat32<importThresholdedRelu>},
  };
}

} // namespace glassine
