// DequantizePacked: the block formats of GGUF files. Each is a formula over bit fields, so the
// bytes stay packed in the weights file, and are decoded as other quantised weights are.

#include "import/Limits.h"
#include "import/ops/Ops.h"

#include <bit>

namespace glassine {

using enum ScalarFn;

#include "GgufCodebooks.inc"

namespace {
/// A number for each element of a block.
using ByElement = function_ref<int(int element)>;

/// Reads the fields of all blocks at once. Each result broadcasts to [rows, blocks, elements].
class Blocks {
public:
  Blocks(Node &node, Value bytes, int elements) : node(node), bytes(bytes), elements(elements) {}

  /// As int32, the `width` bits from each element's own bit of the block on.
  Value bits(int width, ByElement position) {
    int size = static_cast<int>(shapeOf(bytes).back().constantTerm()), span = 0;
    for (int i = 0; i < elements; ++i)
      span = std::max(span, (position(i) % 8 + width + 7) / 8);
    Value word;
    for (int next = 0; next < span; ++next) {
      Value offsets = numbers([&](int i) { return std::min(position(i) / 8 + next, size - 1); });
      Shape shape(shapeOf(bytes));
      shape.back() = shapeOf(offsets)[0];
      Value byte =
          node.emit().cast(node.emit().gather(bytes, offsets, {0, 1, -1}, shape), DType::I32);
      word = word ? join(word, byte, 8 * next) : byte;
    }
    if (width == 8 * span)
      return word;
    word = node.map(ShiftRight, {word, numbers([&](int i) { return position(i) % 8; })});
    return node.map(And, {word, (1 << width) - 1});
  }

  /// Fields that follow one another from byte `start` on. Each serves `shared` elements.
  Value run(int start, int width, int shared = 1) { return planes(start, width, 1, shared); }

  /// The same, where neighbours take the lowest bits of `group` bytes, and then the next bits.
  Value planes(int start, int width, int group, int shared = 1) {
    return bits(width, [&](int i) {
      int field = i / shared, perGroup = group * 8 / width;
      return 8 * (start + field / perGroup * group + field % group) +
             field % perGroup / group * width;
    });
  }

  /// One field for the whole block.
  Value whole(int start, int width) {
    return bits(width, [&](int) { return 8 * start; });
  }

  Value join(Value low, Value high, int shift) {
    return node.map(Or, {low, node.map(ShiftLeft, {high, shift})});
  }

  /// The float32 value of a field that holds a `dtype`.
  Value as(DType dtype, Value field) {
    DType word = byteWidth(dtype) == 1   ? DType::U8
                 : byteWidth(dtype) == 2 ? DType::U16
                                         : DType::I32;
    return real(node.emit().bitCast(node.emit().cast(field, word), dtype));
  }

  Value half(int start) { return as(DType::F16, whole(start, 16)); }

  Value real(Value field, double offset = 0) {
    field = node.emit().cast(field, DType::F32);
    return offset == 0 ? field : node.map(Add, {field, offset});
  }

  Value times(Operand a, Operand b) { return node.map(Mul, {a, b}); }

  template <typename T>
  Value lookUp(ArrayRef<T> table, Value index) {
    return node.emit().gather(node.constant(Tensor::of<T>(std::ssize(table), table)), index, {-1},
                              shapeOf(index));
  }

  /// Looks the codes up in the table of `entry(0)` to `entry(count - 1)`.
  template <typename Entry>
  Value lookUp(int count, Entry entry, Value index) {
    auto table = llvm::map_to_vector(llvm::seq(count), entry);
    return lookUp(ArrayRef(table), index);
  }

  /// A codebook's row gives `width` neighbouring elements.
  Value lookUpRow(ArrayRef<float> codebook, int width, Value row) {
    return lookUp(codebook,
                  node.map(Add, {times(row, width), numbers([&](int i) { return i % width; })}));
  }

  /// An int32 vector, of one element if all are equal.
  Value numbers(ByElement number) {
    SmallVector<int32_t> all = llvm::map_to_vector(llvm::seq(elements), number);
    all.resize(llvm::all_equal(all) ? 1 : elements);
    return node.constant(Tensor::of<int32_t>(std::ssize(all), all));
  }

  Node &node;

private:
  Value bytes;
  int elements;
};

struct Format {
  StringRef name;
  int elements, bytes;
  Value (*decode)(Blocks &b);
};
} // namespace

//===--- One scale for a block --------------------------------------------------------------===//

static Value nibbles(Blocks &b, int start) { return b.planes(start, 4, 16); }

static Value fiveBits(Blocks &b, int start) {
  return b.join(nibbles(b, start + 4), b.run(start, 1), 4);
}

static Value withMinimum(Blocks &b, Value codes) {
  return b.node.map(Add, {b.times(b.half(0), b.real(codes)), b.half(2)});
}

static Value signedBytes(Blocks &b, int start, int shared = 1) {
  return b.as(DType::I8, b.run(start, 8, shared));
}

static Value withSigns(Blocks &b, Value x, Value isNegative) {
  return b.node.map(Select, {b.node.map(Equal, {isNegative, 0}), x, b.node.map(Neg, {x})});
}

static Value decodeQ1(Blocks &b) { return withSigns(b, b.node.map(Neg, {b.half(0)}), b.run(2, 1)); }

/// A byte is a fraction of 256, whose first digits in base 3 are the codes.
static Value decodeTernary(Blocks &b) {
  struct Place {
    int byte, digit;
  };
  auto placeOf = [](int i) {
    return i < 160   ? Place{i % 32, i / 32}
           : i < 240 ? Place{32 + i % 16, (i - 160) / 16}
                     : Place{48 + i % 4, (i - 240) / 4};
  };
  constexpr int powers[] = {1, 3, 9, 27, 81};
  Value moved = b.times(b.bits(8, [&](int i) { return 8 * placeOf(i).byte; }),
                        b.numbers([&](int i) { return powers[placeOf(i).digit]; }));
  Value digits = b.node.map(ShiftRight, {b.times(b.node.map(And, {moved, UINT8_MAX}), 3), 8});
  return b.times(b.half(52), b.real(digits, -1));
}

//===--- 4-bit floats -----------------------------------------------------------------------===//

/// The formats halve their scales and double these, and have no negative zero.
static Value doubledFloat4(Blocks &b, Value codes) {
  auto entry = [](int code) {
    auto magnitude = static_cast<int>(2 * Float4E2M1::format.valueOf(code % 8));
    return static_cast<float>(code < 8 ? magnitude : -magnitude);
  };
  return b.lookUp(16, entry, codes);
}

static Value decodeMxfp4(Blocks &b) {
  auto scale = [](int code) { return std::ldexp(1.0F, code - 128); };
  return b.times(b.lookUp(256, scale, b.whole(0, 8)), doubledFloat4(b, nibbles(b, 1)));
}

static Value decodeNvfp4(Blocks &b) {
  auto scale = [](int code) {
    return code == 127 ? 0 : static_cast<float>(Float8E4M3FN::format.valueOf(code % 128) / 2);
  };
  return b.times(b.lookUp(256, scale, b.run(0, 8, 16)), doubledFloat4(b, b.planes(4, 4, 8)));
}

//===--- Blocks of 256, whose parts have scales of their own --------------------------------===//

static Value decodeQ2K(Blocks &b) {
  auto ofPart = [&](int start, int shift) {
    return b.times(b.half(start), b.real(b.bits(4, [&](int i) { return i / 16 * 8 + shift; })));
  };
  Value scaled = b.times(ofPart(80, 0), b.real(b.planes(16, 2, 32)));
  return b.node.map(Sub, {scaled, ofPart(82, 4)});
}

static Value decodeQ3K(Blocks &b) {
  Value scales = b.real(b.join(b.planes(96, 4, 8, 16), b.planes(104, 2, 4, 16), 4), -32);
  Value codes = b.real(b.join(b.planes(32, 2, 32), b.planes(0, 1, 32), 2), -4);
  return b.times(b.times(b.half(108), scales), codes);
}

/// Each of eight parts has a scale and a minimum of 6 bits. Those of the first four have a byte
/// each, whose spare bits go above the nibbles of the last four.
static Value withScalesAndMinima(Blocks &b, Value codes) {
  auto ofPart = [&](int which) {
    auto own = [&](int i) { return 8 * (4 + 4 * which + i / 32 % 4); };
    Value low = b.bits(4, [&](int i) { return i < 128 ? own(i) : 8 * (8 + i / 32) + 4 * which; });
    Value high = b.bits(2, [&](int i) { return own(i) + (i < 128 ? 4 : 6); });
    return b.times(b.half(2 * which), b.real(b.join(low, high, 4)));
  };
  Value scaled = b.times(ofPart(0), b.real(codes));
  return b.node.map(Sub, {scaled, ofPart(1)});
}

static Value decodeQ6K(Blocks &b) {
  Value codes = b.real(b.join(b.planes(0, 4, 64), b.planes(128, 2, 32), 4), -32);
  return b.times(b.times(b.half(208), signedBytes(b, 192, 16)), codes);
}

//===--- Codebooks --------------------------------------------------------------------------===//

static Value nonLinear(Blocks &b, Value codes) {
  constexpr float levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                              1,    13,   25,  38,  53,  69,  89,  113};
  return b.lookUp<float>(levels, codes);
}

static Value decodeIQ4XS(Blocks &b) {
  Value scales = b.real(b.join(b.run(4, 4, 32), b.run(2, 2, 32), 4), -32);
  return b.times(b.times(b.half(0), scales), nonLinear(b, nibbles(b, 8)));
}

/// Eight elements share 7 bits of signs, and an even number of them is negative.
static Value evenSigns(Blocks &b, ByElement position) {
  auto complete = [](int seven) {
    return seven | std::popcount(static_cast<unsigned>(seven)) % 2 << 7;
  };
  Value eight = b.lookUp(128, complete, b.bits(7, position));
  return b.node.map(And,
                    {b.node.map(ShiftRight, {eight, b.numbers([](int i) { return i % 8; })}), 1});
}

/// `scale * (code + 0.5) * step`.
static Value scaleOfPart(Blocks &b, Value scale, Value code, double step) {
  return b.times(b.times(scale, b.real(code, 0.5)), step);
}

/// `scale * (2 * code + 1)`.
static Value oddMultiple(Blocks &b, Value scale, Value code) {
  return b.times(scale, b.real(b.times(code, 2), 1));
}

/// Each part of 32 has a word of four times 7 signs and a scale. `stride` is in bytes.
static Value withWordOfSigns(Blocks &b, Value values, int start, int stride, double step) {
  auto word = [&](int i) { return 8 * (start + i / 32 * stride); };
  Value scale = scaleOfPart(b, b.half(0), b.bits(4, [&](int i) { return word(i) + 28; }), step);
  return withSigns(b, b.times(scale, values),
                   evenSigns(b, [&](int i) { return word(i) + i / 8 % 4 * 7; }));
}

static Value decodeIQ2XXS(Blocks &b) {
  Value rows = b.bits(8, [](int i) { return 8 * (2 + i / 32 * 8 + i / 8 % 4); });
  return withWordOfSigns(b, b.lookUpRow(iq2xxsCodebook, 8, rows), 6, 8, 0.25);
}

static Value decodeIQ3XXS(Blocks &b) {
  return withWordOfSigns(b, b.lookUpRow(iq3xxsCodebook, 4, b.run(2, 8, 4)), 66, 4, 0.5);
}

static Value decodeIQ2XS(Blocks &b) {
  auto word = [](int i) { return 16 + i / 8 * 16; };
  Value values = b.lookUpRow(iq2xsCodebook, 8, b.bits(9, word));
  values = b.times(scaleOfPart(b, b.half(0), b.run(66, 4, 16), 0.25), values);
  return withSigns(b, values, evenSigns(b, [&](int i) { return word(i) + 9; }));
}

static Value decodeIQ2S(Blocks &b) {
  Value values = b.lookUpRow(iq2sCodebook, 8, b.join(b.run(2, 8, 8), b.run(66, 2, 8), 8));
  values = b.times(scaleOfPart(b, b.half(0), b.run(74, 4, 16), 0.25), values);
  return withSigns(b, values, b.run(34, 1));
}

static Value decodeIQ3S(Blocks &b) {
  Value values = b.lookUpRow(iq3sCodebook, 4, b.join(b.run(2, 8, 4), b.run(66, 1, 4), 8));
  values = b.times(oddMultiple(b, b.half(0), b.run(106, 4, 32)), values);
  return withSigns(b, values, b.run(74, 1));
}

/// Ternary values, moved up or down by an eighth.
static Value shiftedTernary(Blocks &b, Value rows, Value isDown) {
  Value shift = withSigns(b, b.node.emit().scalar(DType::F32, 0.125), isDown);
  return b.node.map(Add, {b.lookUpRow(iq1sCodebook, 8, rows), shift});
}

static Value decodeIQ1S(Blocks &b) {
  auto word = [](int i) { return 8 * 34 + i / 32 * 16; };
  Value rows = b.join(b.run(2, 8, 8), b.bits(3, [&](int i) { return word(i) + i / 8 % 4 * 3; }), 8);
  Value scale = oddMultiple(b, b.half(0), b.bits(3, [&](int i) { return word(i) + 12; }));
  return b.times(scale, shiftedTernary(b, rows, b.bits(1, [&](int i) { return word(i) + 15; })));
}

/// Each of the last four words has four scales of 3 bits, and a nibble of the block's float16.
static Value decodeIQ1M(Blocks &b) {
  auto word = [](int number) { return 8 * 48 + 16 * number; };
  auto nibble = [](int i) { return 8 * 32 + i / 8 * 4; };
  Value half;
  for (int number = 0; number < 4; ++number) {
    Value part = b.bits(4, [&](int) { return word(number) + 12; });
    half = half ? b.join(half, part, 4 * number) : part;
  }
  Value scale = oddMultiple(b, b.as(DType::F16, half),
                            b.bits(3, [&](int i) { return word(i / 64) + i / 16 % 4 * 3; }));
  Value rows = b.join(b.run(0, 8, 8), b.bits(3, nibble), 8);
  return b.times(scale, shiftedTernary(b, rows, b.bits(1, [&](int i) { return nibble(i) + 3; })));
}

//===--- The op -----------------------------------------------------------------------------===//

constexpr Format formats[] = {
    {"gguf:q1_0", 128, 18, decodeQ1},
    {"gguf:q2_0", 64, 18, [](Blocks &b) { return b.times(b.half(0), b.real(b.run(2, 2), -1)); }},
    {"gguf:q4_0", 32, 18, [](Blocks &b) { return b.times(b.half(0), b.real(nibbles(b, 2), -8)); }},
    {"gguf:q4_1", 32, 20, [](Blocks &b) { return withMinimum(b, nibbles(b, 4)); }},
    {"gguf:q5_0", 32, 22,
     [](Blocks &b) { return b.times(b.half(0), b.real(fiveBits(b, 2), -16)); }},
    {"gguf:q5_1", 32, 24, [](Blocks &b) { return withMinimum(b, fiveBits(b, 4)); }},
    {"gguf:q8_0", 32, 34, [](Blocks &b) { return b.times(b.half(0), signedBytes(b, 2)); }},
    {"gguf:q8_1", 32, 36, [](Blocks &b) { return b.times(b.half(0), signedBytes(b, 4)); }},
    {"gguf:q2_k", 256, 84, decodeQ2K},
    {"gguf:q3_k", 256, 110, decodeQ3K},
    {"gguf:q4_k", 256, 144, [](Blocks &b) { return withScalesAndMinima(b, b.planes(16, 4, 32)); }},
    {"gguf:q5_k", 256, 176,
     [](Blocks &b) {
       return withScalesAndMinima(b, b.join(b.planes(48, 4, 32), b.planes(16, 1, 32), 4));
     }},
    {"gguf:q6_k", 256, 210, decodeQ6K},
    {"gguf:q8_k", 256, 292,
     [](Blocks &b) { return b.times(b.as(DType::F32, b.whole(0, 32)), signedBytes(b, 4)); }},
    {"gguf:iq1_s", 256, 50, decodeIQ1S},
    {"gguf:iq1_m", 256, 56, decodeIQ1M},
    {"gguf:iq2_xxs", 256, 66, decodeIQ2XXS},
    {"gguf:iq2_xs", 256, 74, decodeIQ2XS},
    {"gguf:iq2_s", 256, 82, decodeIQ2S},
    {"gguf:iq3_xxs", 256, 98, decodeIQ3XXS},
    {"gguf:iq3_s", 256, 110, decodeIQ3S},
    {"gguf:iq4_nl", 32, 18,
     [](Blocks &b) { return b.times(b.half(0), nonLinear(b, nibbles(b, 2))); }},
    {"gguf:iq4_xs", 256, 136, decodeIQ4XS},
    {"gguf:tq1_0", 256, 54, decodeTernary},
    {"gguf:tq2_0", 256, 66,
     [](Blocks &b) { return b.times(b.half(64), b.real(b.planes(0, 2, 32), -1)); }},
    {"gguf:mxfp4", 32, 17, decodeMxfp4},
    {"gguf:nvfp4", 64, 36, decodeNvfp4},
};

static Value importDequantizePacked(Node &node) {
  auto names = llvm::map_to_vector(formats, [](const Format &each) { return each.name; });
  const Format &layout =
      formats[llvm::find(names, node.choiceAttr("format", names)) - names.begin()];
  DType dtype = node.dtypeAttr("output_dtype");
  check(isFloat(dtype) && byteWidth(dtype) > 1,
        "'output_dtype' must be a float of 16 bits or more, not {0}", nameOf(dtype));
  Extents shape = node.intsAttr("shape");
  check(!shape.empty() && std::ssize(shape) <= limits::maxRank && *llvm::min_element(shape) >= 0,
        "'shape' needs 1 to {0} sizes, of which none is negative", limits::maxRank);
  check(shape.back() % layout.elements == 0,
        "the last size in 'shape' is {0}, but {1} has blocks of {2}", shape.back(), layout.name,
        layout.elements);
  Shape blocks{elementCount(ArrayRef(shape).drop_back()), shape.back() / layout.elements,
               layout.bytes};
  Value bytes = node.conform(node.input(0), product(blocks),
                             format("the input must be a vector of {0} bytes", product(blocks)));
  Blocks reader(node, node.emit().reshape(bytes, blocks), layout.elements);
  return node.emit().cast(node.emit().reshape(layout.decode(reader), toDims(shape)), dtype);
}

OpFamily packedWeightOps() { return {{"DequantizePacked", importDequantizePacked}}; }

} // namespace glassine
