#pragma once

#include "support/LLVM.h"

#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

/// Edits of a sorted ONNX graph that rename its tensors.
namespace glassine {

template <typename Message, typename Predicate>
void eraseIf(google::protobuf::RepeatedPtrField<Message> &messages, Predicate predicate) {
  messages.erase(std::remove_if(messages.begin(), messages.end(), predicate), messages.end());
}

/// The names of the tensors that a graph and its subgraphs define.
llvm::StringSet<> definedNames(const onnx::GraphProto &graph);

/// Adds to `taken` a name like `wanted` that it lacked, and returns it.
std::string takeName(const std::string &wanted, llvm::StringSet<> &taken);

/// Puts the nodes of one branch in the place of each If whose condition has a value. Returns
/// whether there was any.
bool inlineBranches(onnx::GraphProto &graph, function_ref<std::optional<bool>(StringRef)> valueOf);

/// Where an Identity only names a node's result as an output, lets that node give the name.
void dropOutputIdentities(onnx::GraphProto &graph);

} // namespace glassine
