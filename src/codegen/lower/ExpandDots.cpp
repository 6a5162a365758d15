#include "codegen/lower/ExpandDots.h"

#include "codegen/emit/Numbers.h"
#include "codegen/emit/Upstream.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace glassine {

namespace {
class DotExpander {
public:
  DotExpander(Emitter &emit, DotOp op)
      : emit(emit), op(op), dot(Dot::of(op.getKind())), sums(emit, dot.sum, op.getSums()),
        lanes(sums.width()) {}

  Value native() {
    if (dot.hasShortSums())
      return shortSums();
    for (auto [left, right] : steps())
      sums = nativeStep(left, right);
    return sums.value();
  }

  Value portable() {
    Number inShort;
    for (auto [left, right] : steps()) {
      Number products = repeated(left.to(dot.sum)) * right.to(dot.sum);
      if (!dot.hasShortSums()) {
        sums = plusGroups(sums, products, dot.group);
        continue;
      }
      Number pairs = plusGroups({}, products, 2);
      pairs = Number::apply(ScalarFn::Max, {pairs, pairs.like(INT16_MIN)});
      pairs = Number::apply(ScalarFn::Min, {pairs, pairs.like(INT16_MAX)}).to(DType::I16);
      inShort = inShort ? inShort + pairs : pairs;
    }
    return (inShort ? plusGroups(sums, inShort.to(dot.sum), 2) : sums).value();
  }

private:
  SmallVector<std::pair<Number, Number>> steps() {
    SmallVector<std::pair<Number, Number>> all;
    for (auto [left, right] : llvm::zip(op.getLefts(), op.getRights()))
      all.emplace_back(Number(emit, dot.left, left), Number(emit, dot.right, right));
    return all;
  }

  Number repeated(const Number &group) {
    if (dot.group == 1)
      return group.splat(lanes);
    return group.shuffled(lanes * dot.group, [&](int64_t lane) { return lane % dot.group; });
  }

  /// Adds each `size` neighbouring terms to one lane of `total`, which may be null. The last goes
  /// first, as in x86's product of bfloat16.
  Number plusGroups(Number total, const Number &terms, int64_t size) {
    for (int64_t member = size - 1; member >= 0; --member) {
      Number part = size == 1 ? terms : terms.shuffled(terms.width() / size, [&](int64_t lane) {
        return lane * size + member;
      });
      total = total ? total + part : part;
    }
    return total;
  }

  //===--- Instructions ---------------------------------------------------------------------===//

  /// A whole register's bits, as elements of that type.
  Value as(mlir::Type element, Value bits) {
    mlir::Type type = Emitter::vectorOf(element, lanes * 32 / element.getIntOrFloatBitWidth());
    return type == bits.getType() ? bits : emit.make<mlir::LLVM::BitcastOp>(type, bits);
  }
  Value asIntegers(unsigned width, Value bits) {
    return as(emit.builder.getIntegerType(width), bits);
  }

  /// A group fills 32 bits, which a load can broadcast.
  Value broadcast(const Number &group) {
    return emit.splat(emit.make<mlir::LLVM::BitcastOp>(emit.builder.getI32Type(),
                                                       group.encoded(dot.left).value()),
                      lanes);
  }

  /// The two operands of an instruction, with the unsigned one first.
  Values operandsAs(mlir::Type element, const Number &left, const Number &right) {
    Values operands{as(element, broadcast(left)), as(element, right.encoded(dot.right).value())};
    if (dot.right == DType::U8)
      std::swap(operands[0], operands[1]);
    return operands;
  }

  Value call(const llvm::Twine &intrinsic, mlir::Type result, mlir::ValueRange arguments) {
    return emit
        .make<mlir::LLVM::CallIntrinsicOp>(result, emit.builder.getStringAttr("llvm." + intrinsic),
                                           arguments)
        .getResult(0);
  }

  /// The name of an instruction on 128, 256 or 512 bits.
  StringRef byWidth(StringRef sse, StringRef avx2, StringRef avx512) const {
    return lanes == 4 ? sse : lanes == 8 ? avx2 : avx512;
  }

  Number plusWordPairs(Value a, Value b) {
    StringRef name = byWidth("x86.sse2.pmadd.wd", "x86.avx2.pmadd.wd", "x86.avx512.pmaddw.d.512");
    return sums + sums.with(call(name, op.getType(), {a, b}));
  }

  Value shortSums() {
    StringRef name =
        byWidth("x86.ssse3.pmadd.ub.sw.128", "x86.avx2.pmadd.ub.sw", "x86.avx512.pmaddubs.w.512");
    mlir::Type words = Emitter::vectorOf(emit.builder.getI16Type(), 2 * lanes);
    Number total;
    for (auto [left, right] : steps()) {
      Number pairs(emit, DType::I16,
                   call(name, words, operandsAs(emit.builder.getI8Type(), left, right)));
      total = total ? total + pairs : pairs;
    }
    return plusWordPairs(total.value(), total.like(1).value()).value();
  }

  Number nativeStep(const Number &left, const Number &right) {
    auto accumulate = [&](const llvm::Twine &name, mlir::Type element) {
      Values operands = operandsAs(element, left, right);
      return sums.with(call(name, op.getType(), {sums.value(), operands[0], operands[1]}));
    };
    switch (dot.kind) {
    case DotKind::U8Quads:
    case DotKind::SwappedQuads:
      return accumulate("x86.avx512.vpdpbusd." + llvm::Twine(32 * lanes),
                        emit.builder.getI32Type());
    case DotKind::Bf16Pairs:
      return accumulate("x86.avx512bf16.dpbf16ps.512", emit.builder.getBF16Type());
    case DotKind::S8Quads:
      return accumulate("aarch64.neon.sdot", emit.builder.getI8Type());
    case DotKind::S16Pairs:
      return plusWordPairs(asIntegers(16, broadcast(left)), right.to(DType::I16).value());
    default:
      // LLVM selects a widening multiply-add for this form.
      return sums + left.splat(lanes).to(dot.sum) * right.to(DType::I16).to(dot.sum);
    }
  }

  Emitter &emit;
  DotOp op;
  Dot dot;
  Number sums;
  int64_t lanes;
};
} // namespace

Value expandDot(Emitter &emit, DotOp op, const Target &target) {
  DotExpander expander(emit, op);
  bool isNative =
      target.has(op.getKind()) && Emitter::widthOf(op) == target.lanes(Dot::of(op.getKind()));
  return isNative ? expander.native() : expander.portable();
}

} // namespace glassine
