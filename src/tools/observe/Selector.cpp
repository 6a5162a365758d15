#include "tools/observe/Selector.h"

#include "support/Error.h"
#include "support/Suggest.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Support/GlobPattern.h"

namespace glassine {

namespace {
/// A name by which something can be selected. `item` counts through the nodes and then the sources.
struct Candidate {
  StringRef name;
  size_t item;
};

enum class Kind : uint8_t { Op, Node, Tensor, Module, Bare };
constexpr StringRef kindNames[] = {"op", "node", "tensor", "module", "node or tensor"};
} // namespace

static std::pair<Kind, StringRef> parse(StringRef selector) {
  for (Kind kind : {Kind::Op, Kind::Node, Kind::Tensor, Kind::Module})
    if (selector.consume_front(kindNames[static_cast<size_t>(kind)].str() + ":"))
      return {kind, selector};
  return {Kind::Bare, selector};
}

static std::vector<Candidate> candidatesOf(const Outline &outline, Kind kind) {
  bool takesTensors = kind == Kind::Tensor || kind == Kind::Bare;
  std::vector<Candidate> candidates;
  for (auto [item, node] : llvm::enumerate(outline.nodes)) {
    if (kind == Kind::Op)
      candidates.push_back({node.op, item});
    if (kind == Kind::Node || kind == Kind::Bare)
      candidates.push_back({node.name, item});
    if (kind == Kind::Module)
      for (StringRef path = node.module; !path.empty();
           path = path.contains('.') ? path.rsplit('.').first : "")
        candidates.push_back({path, item});
    if (takesTensors)
      for (StringRef output : node.outputs)
        for (StringRef name : {output, outline.spellingOf(output)})
          candidates.push_back({name, item});
  }
  if (takesTensors)
    for (auto [index, name] : llvm::enumerate(outline.sources))
      candidates.push_back({name, outline.nodes.size() + index});
  return candidates;
}

static SmallVector<Candidate> matching(ArrayRef<Candidate> candidates, StringRef pattern) {
  auto exact = llvm::filter_to_vector(candidates, [&](auto &one) { return one.name == pattern; });
  // Text that is no valid glob can only be a name.
  auto glob = llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
  if (!exact.empty() || !glob)
    return exact;
  return llvm::filter_to_vector(candidates, [&](auto &one) { return glob->match(one.name); });
}

[[noreturn]] static void failToMatch(const Outline &outline, StringRef selector) {
  auto [kind, pattern] = parse(selector);
  llvm::SetVector<StringRef> known;
  for (const Candidate &candidate : candidatesOf(outline, kind))
    known.insert(candidate.name);
  std::string message =
      describeUnknownName(kindNames[static_cast<size_t>(kind)], pattern, known.getArrayRef());
  for (Kind other : {Kind::Op, Kind::Module, Kind::Node, Kind::Tensor})
    if (!matching(candidatesOf(outline, other), pattern).empty())
      fail<InputError>("{0}\n  hint: '{1}:{2}' matches", message,
                       kindNames[static_cast<size_t>(other)], pattern);
  throw InputError(message);
}

Selection select(const Outline &outline, ArrayRef<std::string> selectors) {
  std::set<size_t> items;
  for (StringRef selector : selectors) {
    auto [kind, pattern] = parse(selector);
    SmallVector<Candidate> matches = matching(candidatesOf(outline, kind), pattern);
    if (matches.empty())
      failToMatch(outline, selector);
    for (const Candidate &match : matches)
      items.insert(match.item);
  }
  Selection selection;
  for (size_t item : items) {
    if (item < outline.nodes.size())
      selection.nodes.push_back(&outline.nodes[item]);
    else
      selection.sources.push_back(outline.sources[item - outline.nodes.size()]);
  }
  return selection;
}

} // namespace glassine
