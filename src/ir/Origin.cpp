#include "ir/Origin.h"

#include "runtime/Describe.h"
#include "support/Error.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

namespace glassine {

using mlir::ArrayAttr;

/// This many entries of one depth become a single nested list, which later merges share.
constexpr size_t listWidth = 16;

static int depthOf(Attribute entry) {
  int depth = 0;
  for (auto list = dyn_cast<ArrayAttr>(entry); list && !list.empty();
       list = dyn_cast<ArrayAttr>(list[0]))
    ++depth;
  return depth;
}

static ArrayAttr mergeLists(MLIRContext *context, ArrayRef<ArrayAttr> lists) {
  std::map<int, llvm::SmallSetVector<Attribute, listWidth>> byDepth;
  for (ArrayAttr list : lists)
    for (Attribute entry : list)
      byDepth[depthOf(entry)].insert(entry);
  SmallVector<Attribute> merged;
  for (auto &[depth, entries] : byDepth) {
    if (entries.size() >= listWidth)
      byDepth[depth + 1].insert(ArrayAttr::get(context, entries.getArrayRef()));
    else
      merged.insert(merged.begin(), entries.begin(), entries.end());
  }
  // Nested lists lead. Nodes after them read best in the order of execution.
  llvm::stable_sort(merged, [](Attribute a, Attribute b) {
    auto position = [](Attribute entry) {
      return isa<NodeAttr>(entry) ? cast<NodeAttr>(entry).getPosition() : -1;
    };
    return position(a) < position(b);
  });
  return ArrayAttr::get(context, merged);
}

template <typename Leaf>
static void flatten(ArrayAttr list, llvm::SetVector<Attribute> &seen, SmallVector<Leaf> &leaves) {
  for (Attribute entry : list) {
    if (!seen.insert(entry))
      continue;
    if (auto nested = dyn_cast<ArrayAttr>(entry))
      flatten(nested, seen, leaves);
    else if (auto leaf = dyn_cast<Leaf>(entry))
      leaves.push_back(leaf);
  }
}

template <typename Leaf>
static SmallVector<Leaf> leavesOf(ArrayAttr list) {
  llvm::SetVector<Attribute> seen;
  SmallVector<Leaf> leaves;
  flatten(list, seen, leaves);
  return leaves;
}

static OriginAttr asOrigin(Location location) {
  if (auto origin = dyn_cast<OriginAttr>(location))
    return origin;
  auto none = ArrayAttr::get(location.getContext(), {});
  return OriginAttr::get(location.getContext(), none, none);
}

Location originOf(NodeAttr node) {
  MLIRContext *context = node.getContext();
  return OriginAttr::get(context, ArrayAttr::get(context, {node}), ArrayAttr::get(context, {}));
}

Location mergeNodes(MLIRContext *context, ArrayRef<Location> origins) {
  SmallVector<ArrayAttr> lists;
  for (Location origin : origins)
    lists.push_back(asOrigin(origin).getNodes());
  return OriginAttr::get(context, mergeLists(context, lists), ArrayAttr::get(context, {}));
}

static Location withNames(Location location, ArrayAttr names) {
  MLIRContext *context = location.getContext();
  OriginAttr origin = asOrigin(location);
  return OriginAttr::get(context, origin.getNodes(),
                         mergeLists(context, {origin.getTensors(), names}));
}

Location withName(Location origin, StringRef tensor) {
  MLIRContext *context = origin.getContext();
  return withNames(origin, ArrayAttr::get(context, {mlir::StringAttr::get(context, tensor)}));
}

Location withNamesOf(Location origin, Location other) {
  return withNames(origin, asOrigin(other).getTensors());
}

Location withPartOf(Location origin, Value whole, ArrayRef<Dim> starts, ArrayRef<Dim> shape) {
  mlir::Builder builder(origin.getContext());
  SmallVector<TensorPart> parts = partsOf(whole.getLoc());
  llvm::erase_if(parts,
                 [&](const TensorPart &part) { return part.starts.size() != starts.size(); });
  for (StringRef name : namesOf(whole.getLoc()))
    parts.push_back({name, Shape(starts.size(), Dim(0))});
  SmallVector<Attribute> entries;
  for (TensorPart &part : parts) {
    for (auto [start, offset] : llvm::zip(part.starts, starts))
      start = start + offset;
    entries.push_back(
        builder.getDictionaryAttr({{"part", builder.getStringAttr(part.tensor)},
                                   {"starts", DimsAttr::get(origin.getContext(), part.starts)},
                                   {"shape", DimsAttr::get(origin.getContext(), shape)}}));
  }
  return withNames(origin, builder.getArrayAttr(entries));
}

SmallVector<TensorPart> partsOf(Location origin) {
  SmallVector<TensorPart> parts;
  for (auto entry : leavesOf<mlir::DictionaryAttr>(asOrigin(origin).getTensors())) {
    auto tensor = entry.getAs<mlir::StringAttr>("part");
    auto starts = entry.getAs<DimsAttr>("starts"), shape = entry.getAs<DimsAttr>("shape");
    if (tensor && starts && shape)
      parts.push_back({tensor, Shape(starts.getValue()), Shape(shape.getValue())});
  }
  return parts;
}

SmallVector<NodeAttr> nodesOf(Location origin) {
  auto nodes = leavesOf<NodeAttr>(asOrigin(origin).getNodes());
  llvm::sort(nodes, [](NodeAttr a, NodeAttr b) { return a.getPosition() < b.getPosition(); });
  return nodes;
}

SmallVector<StringRef> namesOf(Location origin) {
  auto names = leavesOf<mlir::StringAttr>(asOrigin(origin).getTensors());
  return {names.begin(), names.end()};
}

static StringRef firstName(Attribute entry) {
  if (auto list = dyn_cast<ArrayAttr>(entry))
    for (Attribute inner : list)
      if (StringRef name = firstName(inner); !name.empty())
        return name;
  auto name = dyn_cast<mlir::StringAttr>(entry);
  return name ? name.getValue() : "";
}

StringRef nameOf(Value value) { return firstName(asOrigin(value.getLoc()).getTensors()); }

std::string identifierOf(Value value) {
  std::string identifier = nameOf(value).ltrim('/').str();
  for (char &c : identifier)
    if (!llvm::isAlnum(c))
      c = c == '/' || c == '.' ? '.' : '_';
  return identifier;
}

NodeAttr blamedNode(Location origin) {
  SmallVector<NodeAttr> nodes = nodesOf(origin);
  return nodes.empty() ? NodeAttr::get(origin.getContext(), 0, "?", "?", "", "") : nodes.front();
}

StringRef shortSource(StringRef source) { return source.substr(source.find_last_of("/\\") + 1); }

std::string describeNode(StringRef name, StringRef op, StringRef module, StringRef source) {
  return runtime::describeNode({name.str(), op.str(), module.str(), shortSource(source).str()});
}

std::string describe(NodeAttr node) {
  return describeNode(node.getName(), node.getOp(), node.getModule(), node.getSource());
}

} // namespace glassine
