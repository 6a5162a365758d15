// Maps: those that are values, and tables that are constants of the model.

#include "runtime/routines/Support.h"

#include <array>
#include <unordered_map>

using namespace glassine::runtime;

template <typename T>
static auto hashable(const T &key) {
  if constexpr (std::is_arithmetic_v<T>)
    return sortKey(key);
  else
    return std::string_view(key);
}

template <typename T, typename Key>
static void lookUp(Invocation &call, std::span<const Key> keys) {
  const auto &table = Invocation::keptIn(call.site.lasting, [&] {
    std::unordered_map<decltype(hashable(T())), int64_t> positions(keys.size());
    for (int64_t i = 0; i < std::ssize(keys); ++i)
      positions[hashable(keys[i])] = i;
    return positions;
  });
  auto next = call.result<int64_t>(0, call.shape(0)).begin();
  for (T x : call.operand<T>(0)) {
    auto found = table.find(hashable(x));
    if constexpr (!std::is_floating_point_v<T>)
      if (found == table.end() && call.integers[0])
        refuse("'", x, "' is not one of its categories");
    *next++ = found == table.end() ? std::ssize(keys) : found->second;
  }
}

/// numbers and a constant vector of keys of their type, or strings with the keys as texts [whether
/// an integer or string must be a key] -> int64 position of the last equal key, or else their
/// number
GLASSINE_ROUTINE(look_up) {
  if (call.operands[0].dtype == GLASSINE_STRING)
    lookUp<const char *>(call, call.texts);
  else
    visitNumbers(call.operands[0], [&]<typename T>() { lookUp<T>(call, call.operand<T>(1)); });
}

/// map [perhaps a bound on its int64 keys] -> keys, values
GLASSINE_ROUTINE(map_entries) {
  auto items = itemsOf(call.operands[0]);
  if (items.size() != 2 || items[0].dtype != call.resultDType(0) ||
      items[1].dtype != call.resultDType(1) || items[0].rank != 1 ||
      !std::ranges::equal(shapeOf(items[0]), shapeOf(items[1])))
    refuse("the map does not have one value of the declared type for each key");
  if (!call.integers.empty())
    for (int64_t key : elementsOf<int64_t>(items[0]))
      if (key < 0 || key >= call.integers[0])
        refuse("the key ", key, " is out of range for a 'max_map' of ", call.integers[0]);
  for (size_t i = 0; i < 2; ++i)
    std::ranges::copy(elementsOf<std::byte>(items[i]),
                      call.resultBytes(i, shapeOf(items[i])).begin());
}

/// keys[n], float32 values[rows, n] -> a list with a map for each row
GLASSINE_ROUTINE(map_rows) {
  glassine_tensor keys = call.objects.copy(call.operands[0]);
  glassine_tensor values = call.objects.copy(call.operands[1]);
  int64_t rows = values.shape[0], width = keys.shape[0];
  std::vector<const glassine_list *> maps;
  for (int64_t row = 0; row < rows; ++row) {
    auto own = elementsOf<float>(values).subspan(row * width, width);
    std::array<glassine_tensor, 2> entries{
        keys, {values.dtype, 1, keys.shape, own.data(), own.size_bytes()}};
    maps.push_back(call.objects.list(entries));
  }
  // The keys are copied as plain bytes, since the pool already owns what they point to.
  glassine_tensor held =
      call.objects.copy({GLASSINE_UINT8, 0, nullptr, maps.data(), maps.size() * sizeof(void *)});
  std::vector<glassine_tensor> items;
  for (const auto &map : elementsOf<const glassine_list *>(held))
    items.push_back({GLASSINE_MAP, 0, held.shape, &map, sizeof(void *)});
  call.result<const glassine_list *>(0, {})[0] = call.objects.list(items);
}

namespace {
/// The n-grams of a vocabulary, as a tree whose edges are words. Node 0 is the root.
struct Grams {
  uint64_t edge(int64_t node, int64_t word) const { return node * words + word; }

  uint64_t words;
  std::unordered_map<uint64_t, int64_t> children;
  /// The output column of each node, or -1 if the node only starts longer n-grams.
  std::vector<int64_t> columns{-1};
};
} // namespace

static Grams readGrams(Invocation &call) {
  // Unknown words have the number after the last.
  Grams grams{call.operand<int64_t>(1).size() + 1};
  auto word = call.operand<int64_t>(1).begin();
  auto lengths = call.operand<int64_t>(2), columns = call.operand<int64_t>(3);
  for (size_t gram = 0; gram < lengths.size(); ++gram) {
    int64_t node = 0;
    for (int64_t i = 0; i < lengths[gram]; ++i) {
      auto [child, isNew] =
          grams.children.try_emplace(grams.edge(node, *word++), grams.columns.size());
      if (isNew)
        grams.columns.push_back(-1);
      node = child->second;
    }
    grams.columns[node] = columns[gram];
  }
  return grams;
}

/// int64 of each: words[rows, n], then as constants the words of all n-grams, the length of each,
/// the column of each [columns, least length, greatest length, most skips] -> float32[rows,
/// columns]
GLASSINE_ROUTINE(count_grams) {
  int64_t rows = call.shape(0)[0], count = call.shape(0)[1], columns = call.integers[0];
  int64_t least = call.integers[1], greatest = call.integers[2];
  int64_t widestStep = std::min(call.integers[3], count) + 1;
  const Grams &grams = Invocation::keptIn(call.site.lasting, [&] { return readGrams(call); });
  std::span<float> counts = call.result<float>(0, {rows, columns});
  forEachTask(call, rows, 16 * count + columns / 8, [&](int64_t row) {
    auto words = call.operand<int64_t>(0).subspan(row * count, count);
    std::span<float> own = counts.subspan(row * columns, columns);
    std::ranges::fill(own, 0);
    for (int64_t step = 1; step <= widestStep; ++step) {
      for (int64_t start = 0; start < count; ++start) {
        int64_t node = 0;
        for (int64_t at = start, length = 1; at < count && length <= greatest;
             at += step, ++length) {
          auto child = grams.children.find(grams.edge(node, words[at]));
          if (child == grams.children.end())
            break;
          node = child->second;
          // A single word is the same at every step.
          if (grams.columns[node] >= 0 && length >= least && (length > 1 || step == 1))
            ++own[grams.columns[node]];
        }
      }
    }
  });
}
