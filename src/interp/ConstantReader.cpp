#include "interp/ConstantReader.h"

#include "interp/Elementwise.h"
#include "ir/ScalarFn.h"
#include "support/Error.h"
#include "support/Progress.h"

#include <cstring>
#include <deque>
#include <map>

// What is wanted of a recipe is a list of runs. Each kind of recipe turns runs of its own elements
// into runs of its parts', so that the cost of index arithmetic is per run and not per element.
namespace glassine {

/// Elements evaluated at a time. More would leave the cache, and fewer pay more for each call.
constexpr int64_t chunkElements = 8192;
/// Elements that a thread evaluates in one go. Fewer pay more for starting it, and more take
/// memory.
constexpr int64_t taskElements = 64 * chunkElements;
/// A part that a view repeats is evaluated only once if it is no longer than this.
constexpr int64_t maxCachedElements = 65536;

namespace {
/// The elements `start + i * stride`, for `i` below `count`.
struct Run {
  int64_t start, stride, count;
};

class Reader {
public:
  explicit Reader(Attribute recipe)
      : dtype(dtypeOfRecipe(recipe)), length(lengthOfRecipe(recipe)) {}
  virtual ~Reader() = default;

  /// The elements of all `runs`, of which there are `count`, one after another.
  virtual Tensor read(ArrayRef<Run> runs, int64_t count) const = 0;

  const DType dtype;
  const int64_t length;
};

std::unique_ptr<Reader> readerOf(Attribute recipe);

void require(bool condition, const char *reason) {
  if (!condition)
    fail<Error>("a constant's recipe {0}", reason);
}

class BytesReader : public Reader {
public:
  BytesReader(Attribute recipe, StringRef bytes) : Reader(recipe), bytes(bytes) {}
  BytesReader(Attribute recipe, const Tensor &tensor)
      : Reader(recipe), bytes(tensor.bytes()), owner(tensor) {}

  Tensor read(ArrayRef<Run> runs, int64_t count) const override {
    Tensor result = Tensor::uninitialized(dtype, count);
    visitDType(dtype, [&]<typename T>() { copyRuns<sizeof(T)>(runs, result.data()); });
    // A file may hold any byte for true, but a C++ bool may not.
    if (dtype == DType::Bool)
      for (uint8_t &byte : result.values<uint8_t>())
        byte = byte != 0;
    return result;
  }

private:
  template <int64_t Width>
  void copyRuns(ArrayRef<Run> runs, std::byte *to) const {
    for (auto [start, stride, count] : runs) {
      const char *from = bytes.data() + start * Width;
      if (stride == 1)
        std::memcpy(to, from, count * Width);
      else
        for (int64_t i = 0; i < count; ++i)
          std::memcpy(to + i * Width, from + i * stride * Width, Width);
      to += count * Width;
    }
  }

  StringRef bytes;
  Tensor owner;
};

class StridedReader : public Reader {
public:
  explicit StridedReader(StridedAttr view)
      : Reader(view), source(readerOf(view.getSource())), offset(view.getOffset()) {
    require(view.getShape().size() == view.getStrides().size(), "needs a stride for each axis");
    Dim lowest = offset, highest = offset;
    for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides()))
      (stride < 0 ? lowest : highest) += Dim(extent - 1) * stride;
    require(length == 0 || (lowest.constantTerm() >= 0 && highest.constantTerm() < source->length),
            "reads outside its source");

    // Axes that step as one are merged, which makes the runs longer.
    for (auto [extent, stride] : llvm::reverse(llvm::zip(view.getShape(), view.getStrides()))) {
      if (extent <= 1)
        continue;
      if (!axes.empty() && stride == axes.back().stride * axes.back().extent)
        axes.back().extent *= extent;
      else
        axes.push_back({extent, stride});
    }

    if (source->length < length && source->length <= maxCachedElements) {
      Tensor whole = source->read(Run{0, 1, source->length}, source->length);
      source = std::make_unique<BytesReader>(view.getSource(), whole);
    }
  }

  Tensor read(ArrayRef<Run> runs, int64_t count) const override {
    std::vector<Run> sourceRuns;
    Extents step(axes.size(), 0), index(axes.size());
    int64_t decomposedStride = 0, sourceStride = 0;
    for (auto [start, stride, remaining] : runs) {
      if (std::abs(stride) != decomposedStride)
        sourceStride = decompose(decomposedStride = std::abs(stride), step);
      int64_t sourceStart = offset + decompose(start, index);
      while (remaining > 0) {
        // The source is stepped through evenly until some axis carries into the next.
        int64_t even = remaining;
        for (size_t a = 0; a < axes.size(); ++a) {
          int64_t room = stride > 0 ? axes[a].extent - 1 - index[a] : index[a];
          if (step[a] * (even - 1) > room)
            even = (step[a] == 1 ? room : room / step[a]) + 1;
        }
        sourceRuns.push_back({sourceStart, stride > 0 ? sourceStride : -sourceStride, even});
        start += even * stride;
        remaining -= even;
        if (remaining > 0)
          sourceStart =
              stride == 1 ? sourceStart + advance(index, even) : offset + decompose(start, index);
      }
    }
    return source->read(sourceRuns, count);
  }

private:
  /// Splits a row-major position into `index`, and returns how far into the source that leads.
  int64_t decompose(int64_t position, Extents &index) const {
    int64_t distance = 0;
    for (size_t a = 0; a < axes.size(); ++a) {
      index[a] = position % axes[a].extent;
      position /= axes[a].extent;
      distance += index[a] * axes[a].stride;
    }
    return distance;
  }

  /// Moves `index` on by `count` elements, which end its innermost axis. Returns how far that leads
  /// in the source. It spares the divisions of `decompose`, which would dominate short runs.
  int64_t advance(Extents &index, int64_t count) const {
    int64_t distance = 0;
    for (size_t a = 0; a < axes.size(); ++a, count = 1) {
      index[a] += count;
      distance += count * axes[a].stride;
      if (index[a] < axes[a].extent)
        break;
      index[a] = 0;
      distance -= axes[a].extent * axes[a].stride;
    }
    return distance;
  }

  struct Axis {
    int64_t extent, stride;
  };
  std::unique_ptr<Reader> source;
  int64_t offset;
  /// The view's axes, innermost first.
  SmallVector<Axis> axes;
};

class MappedReader : public Reader {
public:
  explicit MappedReader(MappedAttr mapped) : Reader(mapped), fn(mapped.getFn()) {
    SmallVector<DType> dtypes;
    for (Attribute operand : mapped.getOperands()) {
      operands.push_back(readerOf(operand));
      dtypes.push_back(operands.back()->dtype);
      require(operands.back()->length == length, "maps operands of different lengths");
    }
    require(resultDType(fn, dtypes, dtype) == dtype, "maps to the wrong element type");
  }

  Tensor read(ArrayRef<Run> runs, int64_t count) const override {
    SmallVector<Tensor, 3> elements;
    for (const auto &operand : operands)
      elements.push_back(operand->read(runs, count));
    return mapElements(fn, dtype, elements);
  }

private:
  ScalarFn fn;
  std::vector<std::unique_ptr<Reader>> operands;
};

class JoinedReader : public Reader {
public:
  explicit JoinedReader(JoinedAttr joined) : Reader(joined) {
    for (Attribute part : joined.getParts()) {
      parts.push_back(readerOf(part));
      starts.push_back(starts.back() + parts.back()->length);
      require(parts.back()->dtype == dtype, "joins different element types");
    }
  }

  Tensor read(ArrayRef<Run> runs, int64_t count) const override {
    Tensor result = Tensor::uninitialized(dtype, count);
    int64_t width = byteWidth(dtype);
    for (const auto &[part, share] : divide(runs)) {
      Tensor elements = parts[part]->read(share.runs, share.count);
      const std::byte *from = elements.data();
      for (auto [run, place] : llvm::zip(share.runs, share.places)) {
        std::memcpy(result.data() + place * width, from, run.count * width);
        from += run.count * width;
      }
    }
    return result;
  }

private:
  /// What is wanted of one part, and where in the result each run belongs.
  struct Share {
    std::vector<Run> runs;
    std::vector<int64_t> places;
    int64_t count = 0;
  };

  std::map<size_t, Share> divide(ArrayRef<Run> runs) const {
    std::map<size_t, Share> shares;
    int64_t place = 0;
    for (auto [start, stride, remaining] : runs) {
      while (remaining > 0) {
        size_t part = llvm::upper_bound(starts, start) - starts.begin() - 1;
        int64_t room = stride > 0 ? starts[part + 1] - 1 - start : start - starts[part];
        int64_t inside = stride == 0 ? remaining : std::min(remaining, room / std::abs(stride) + 1);
        Share &share = shares[part];
        share.runs.push_back({start - starts[part], stride, inside});
        share.places.push_back(place);
        share.count += inside;
        place += inside;
        start += inside * stride;
        remaining -= inside;
      }
    }
    return shares;
  }

  std::vector<std::unique_ptr<Reader>> parts;
  /// Where each part starts, and where the last one ends.
  std::vector<int64_t> starts{0};
};

class PatchedReader : public Reader {
public:
  explicit PatchedReader(PatchedAttr patched)
      : Reader(patched), source(readerOf(patched.getSource())),
        starts(readAll(patched.getStarts())), patches(readAll(patched.getPatches())) {
    require(starts.dtype() == DType::I64 && starts.size() > 0 && patches.dtype() == dtype &&
                patches.size() % starts.size() == 0 && llvm::is_sorted(starts.values<int64_t>()) &&
                starts.integerAt(0) >= 0,
            "has patches that do not fit");
  }

  Tensor read(ArrayRef<Run> runs, int64_t count) const override {
    Tensor result = source->read(runs, count);
    std::span<int64_t> all = starts.values<int64_t>();
    int64_t width = byteWidth(dtype), each = patches.size() / starts.size(), place = 0;
    for (auto [first, stride, size] : runs) {
      require(stride == 1, "reads patches out of order");
      for (auto at = llvm::upper_bound(all, first - each); at != all.end() && *at < first + size;
           ++at) {
        int64_t begin = std::max(*at, first), end = std::min(*at + each, first + size);
        std::memcpy(result.data() + (place + begin - first) * width,
                    patches.data() + ((at - all.begin()) * each + begin - *at) * width,
                    (end - begin) * width);
      }
      place += size;
    }
    return result;
  }

private:
  static Tensor readAll(Attribute recipe) { return evaluate({recipe, lengthOfRecipe(recipe)}); }

  std::unique_ptr<Reader> source;
  Tensor starts, patches;
};

StringRef bytesOf(StoredAttr stored) {
  StringRef source = storeOf(stored.getContext()).bytes(stored.getSource());
  int64_t size = elementCount(stored.getCount()) * byteWidth(stored.getDtype());
  if (stored.getOffset() < 0 || size > std::ssize(source) - stored.getOffset())
    fail<Error>("'{0}' is too short for the constant '{1}'", stored.getSource(), stored.getName());
  return source.substr(stored.getOffset(), size);
}

std::unique_ptr<Reader> readerOf(Attribute recipe) {
  if (auto held = dyn_cast<InlineAttr>(recipe))
    return std::make_unique<BytesReader>(recipe, held.getBytes());
  if (auto stored = dyn_cast<StoredAttr>(recipe))
    return std::make_unique<BytesReader>(recipe, bytesOf(stored));
  if (auto strided = dyn_cast<StridedAttr>(recipe))
    return std::make_unique<StridedReader>(strided);
  if (auto mapped = dyn_cast<MappedAttr>(recipe))
    return std::make_unique<MappedReader>(mapped);
  if (auto patched = dyn_cast<PatchedAttr>(recipe))
    return std::make_unique<PatchedReader>(patched);
  return std::make_unique<JoinedReader>(cast<JoinedAttr>(recipe));
}
} // namespace

void streamRecipe(Attribute recipe, function_ref<void(StringRef)> consume) {
  std::unique_ptr<Reader> reader = readerOf(recipe);
  for (int64_t start = 0; start < reader->length; start += chunkElements) {
    int64_t count = std::min(chunkElements, reader->length - start);
    tick();
    consume(reader->read(Run{start, 1, count}, count).bytes());
  }
}

void streamRecipes(ArrayRef<Attribute> recipes, size_t threads,
                   function_ref<void(size_t, StringRef)> consume) {
  // A future waits for its thread when it is destroyed, so none outlives an exception.
  std::deque<std::pair<size_t, std::future<std::vector<Tensor>>>> pending;
  auto finishOldest = [&] {
    tick();
    for (const Tensor &chunk : pending.front().second.get())
      consume(pending.front().first, chunk.bytes());
    pending.pop_front();
  };
  for (auto [number, recipe] : llvm::enumerate(recipes)) {
    std::shared_ptr<const Reader> reader = readerOf(recipe);
    for (int64_t first = 0; first < reader->length; first += taskElements) {
      int64_t end = std::min(first + taskElements, reader->length);
      auto readChunks = [reader, first, end] {
        std::vector<Tensor> chunks;
        for (int64_t start = first; start < end; start += chunkElements) {
          int64_t count = std::min(chunkElements, end - start);
          chunks.push_back(reader->read(Run{start, 1, count}, count));
        }
        return chunks;
      };
      if (pending.size() > threads)
        finishOldest();
      // With both policies, it runs when it is waited for if the system refuses a thread.
      std::launch policy = std::launch::deferred;
      if (threads > 1 && end - first > chunkElements)
        policy |= std::launch::async;
      pending.emplace_back(number, std::async(policy, readChunks));
    }
  }
  while (!pending.empty())
    finishOldest();
}

Tensor evaluate(const Constant &constant) {
  Tensor result = Tensor::uninitialized(constant.dtype(), constant.shape());
  if (lengthOfRecipe(constant.recipe()) != result.size())
    fail<InternalError>("the recipe of a {0} has another length", result.describeType());
  std::byte *next = result.data();
  streamRecipe(constant.recipe(), [&](StringRef bytes) {
    std::memcpy(next, bytes.data(), bytes.size());
    next += bytes.size();
  });
  return result;
}

} // namespace glassine
