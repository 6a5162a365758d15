#pragma once

#include "ir/Dialect.h"

#include "llvm/ADT/Twine.h"

#include <functional>
#include <set>

namespace glassine {

/// Everything optional that the compiler does: enumerator, the user's name for it, and its effect.
#define GLASSINE_REWRITES(X)                                                                       \
  X(DeadCode, "dead-code", "drop what no output depends on")                                       \
  X(MoveQuantized, "move-quantized", "move and pool integers before they are dequantised")         \
  X(IntegerProduct, "integer-product", "multiply dequantised 8-bit operands as integers")          \
  X(FoldConstant, "fold-constant", "compute ops on constants while compiling")                     \
  X(Identity, "identity", "drop x + 0, x - 0, x * 1 and x / 1")                                    \
  X(MergeConstants, "merge-constants", "merge the constants along a chain of sums or products")    \
  X(SmallPower, "small-power", "compute squares and cubes by multiplying")                         \
  X(MergeTransposes, "merge-transposes", "merge or cancel consecutive transposes")                 \
  X(MergeReshapes, "merge-reshapes", "merge or cancel consecutive reshapes")                       \
  X(DecodeLast, "decode-last", "gather or reshape a large constant before it is decoded")          \
  X(ScaleProduct, "scale-product", "scale a matrix product instead of its operands")               \
  X(SumRows, "sum-rows", "multiply a matrix and one vector as a sum along each row")               \
  X(CommonSubexpression, "common-subexpression", "compute equal ops once")                         \
  X(RecognizeNorm, "recognize-norm", "compute a spelled-out layer or RMS norm as one op")          \
  X(RecognizeGelu, "recognize-gelu", "compute a spelled-out GELU as one function")                 \
  X(FoldBatchNorm, "fold-batch-norm", "fold per-channel scales into a convolution's weights")      \
  X(PadInput, "pad-input", "pad a convolution's few-channel input once, not at every tap")         \
  X(SpreadTaps, "spread-taps", "give a convolution with few outputs a column for each tap")        \
  X(FuseElementwise, "fuse-elementwise", "compute elementwise ops in one loop")                    \
  X(SliceEarly, "slice-early", "compute only the rows that a later slice takes")                   \
  X(FuseEpilogue, "fuse-epilogue", "apply elementwise ops to a result before it is stored")        \
  X(FusePrologue, "fuse-prologue", "apply elementwise ops as a reduction reads its input")         \
  X(FuseDecoding, "fuse-decoding", "keep weights small, and decode them as a product reads them")  \
  X(NarrowWeights, "narrow-weights", "store 16-bit and 4-bit weights in their own width")          \
  X(FuseExtremes, "fuse-extremes", "find a tensor's range in the kernel that makes it")            \
  X(MergeProducts, "merge-products", "join matrix products that share their input")                \
  X(FuseAttention, "fuse-attention", "compute two products and the softmax between in one kernel") \
  X(SkipKeys, "skip-keys", "leave out the keys that an attention's mask hides from its queries")   \
  X(ShareHeads, "share-heads", "let grouped heads share their keys and values without a copy")     \
  X(JoinInPlace, "join-in-place", "store the parts of a concatenation straight into the whole")    \
  X(ChooseLayout, "choose-layout", "store tensors in the order that kernels want")                 \
  X(Vectorize, "vectorize", "use vector registers and tiles, which reorders sums")                 \
  X(Fma, "fma", "round a product and a sum once")                                                  \
  X(PackWeights, "pack-weights", "lay out constant weights for their tile while compiling")        \
  X(ShortSums, "short-sums", "add 8-bit products in 16 bits, where the weights prove it exact")    \
  X(RoundActivations, "round-activations", "round a MatMulNBits input to int8 if the file allows") \
  X(Winograd, "winograd", "convolve with fewer products, which rounds more")                       \
  X(InPlace, "in-place", "write a result over an operand that is no longer needed")

enum class Rewrite : uint8_t {
#define GLASSINE_ENUMERATOR(enumerator, name, effect) enumerator,
  GLASSINE_REWRITES(GLASSINE_ENUMERATOR)
#undef GLASSINE_ENUMERATOR
};

struct RewriteInfo {
  Rewrite rewrite;
  StringRef name, effect;
};

ArrayRef<RewriteInfo> allRewrites();
StringRef nameOf(Rewrite rewrite);

/// Something that the compiler did or declined to do, for the nodes of `origin`.
struct Remark {
  enum class Kind : uint8_t { Applied, Declined, Note, Warning };
  Kind kind;
  /// A rewrite's name, or what a note is about.
  StringRef topic;
  Location origin;
  std::string text;
};

/// Makes `admit` the context's action handler for the requests of `Decisions::allow`.
void filterRewrites(MLIRContext &context,
                    std::function<bool(Rewrite rewrite, Location origin, StringRef what)> admit);

/// The one gate for optional changes: it says which may be made, and hears of each. `-O0` is
/// nothing but all of them disabled.
class Decisions {
public:
  using Listener = std::function<void(const Remark &)>;

  explicit Decisions(std::set<Rewrite> disabled = {}, Listener listener = nullptr)
      : disabled(std::move(disabled)), listener(std::move(listener)) {}

  bool isEnabled(Rewrite rewrite) const { return !disabled.contains(rewrite); }

  /// Asks to apply a rewrite once, which the caller must then do. Each request is an MLIR action,
  /// so an action handler can skip single applications.
  bool allow(Rewrite rewrite, Location origin, const llvm::Twine &what) const;

  /// Says why a rewrite that a user would expect is not applied.
  void decline(Rewrite rewrite, Location origin, const llvm::Twine &why) const;

  void note(StringRef topic, Location origin, const llvm::Twine &text) const;
  void warn(Location origin, const llvm::Twine &text) const;

private:
  void report(Remark::Kind kind, StringRef topic, Location origin, const llvm::Twine &text) const;

  std::set<Rewrite> disabled;
  Listener listener;
};

} // namespace glassine
