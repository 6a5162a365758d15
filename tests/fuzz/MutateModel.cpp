// Changes models as messages, since nearly all changes to their bytes end in the parser.

#include "llvm/ADT/STLExtras.h"

#include <onnx/defs/schema.h>

#include <random>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);
// NOLINTEND(readability-identifier-naming)

namespace glassine {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Attribute = onnx::AttributeProto;

class Mutator {
public:
  Mutator(onnx::ModelProto &model, unsigned seed) : model(model), random(seed) {}

  void mutate() {
    messages.clear();
    words = {""};
    collect(model);
    using Change = void (Mutator::*)();
    static constexpr Change changes[] = {
        &Mutator::changeField,  &Mutator::changeField,   &Mutator::changeField,
        &Mutator::setAttribute, &Mutator::setAttribute,  &Mutator::changeDim,
        &Mutator::changeDim,    &Mutator::feedConstant,  &Mutator::feedConstant,
        &Mutator::changeOp,     &Mutator::rewire,        &Mutator::changeElement,
        &Mutator::changeTypes,  &Mutator::changeElement, &Mutator::changeOpset};
    (this->*pick(changes))();
  }

  /// Puts the other model's nodes after this one's, reading its first output.
  void append(const onnx::ModelProto &other) {
    onnx::GraphProto &graph = *model.mutable_graph(), next = other.graph();
    if (graph.output().empty() || next.input().empty())
      return;
    std::string suffix = std::to_string(below(100)), joint = next.input(0).name();
    auto rename = [&](std::string &name) {
      if (!name.empty())
        name = name == joint ? graph.output(0).name() : name + suffix;
    };
    next.mutable_input()->DeleteSubrange(0, 1);
    collect(next);
    for (auto *node : all<onnx::NodeProto>()) {
      llvm::for_each(*node->mutable_input(), rename);
      llvm::for_each(*node->mutable_output(), rename);
    }
    for (auto *info : all<onnx::ValueInfoProto>())
      rename(*info->mutable_name());
    for (auto *tensor : all<onnx::TensorProto>())
      rename(*tensor->mutable_name());
    graph.clear_output();
    graph.MergeFrom(next);
  }

private:
  int below(size_t count) { return static_cast<int>(random() % count); }

  template <typename List>
  auto pick(const List &list) -> std::decay_t<decltype(list[0])> {
    return list[below(std::size(list))];
  }

  /// Mostly as small as axes and sizes are, and else at the edge of a type.
  int64_t integer() {
    if (below(4) > 0)
      return below(10) - 3;
    if (below(3) == 0)
      return below(2) ? INT64_MAX : INT64_MIN;
    int64_t edge = (int64_t{1} << below(63)) + below(3) - 1;
    return below(4) > 0 ? edge : -edge;
  }

  float real() {
    static constexpr float special[] = {0.5F, -0.0F, 1e-30F, 1e30F, INFINITY, -INFINITY, NAN};
    return below(2) ? pick(special) : static_cast<float>(integer());
  }

  /// Another string of the model, or this one changed with the words that comparisons have shown.
  std::string word(std::string old) {
    if (below(2))
      return pick(words);
    size_t size = old.size();
    old.resize(size + 16);
    old.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t *>(old.data()), size, old.size()));
    return old;
  }

  void collect(Message &message) {
    messages.push_back(&message);
    const auto &reflection = *message.GetReflection();
    std::vector<const FieldDescriptor *> fields;
    reflection.ListFields(message, &fields);
    for (const FieldDescriptor *field : fields) {
      bool isList = field->is_repeated();
      for (int at = 0; at < (isList ? reflection.FieldSize(message, field) : 1); ++at) {
        if (field->type() == FieldDescriptor::TYPE_MESSAGE)
          collect(isList ? *reflection.MutableRepeatedMessage(&message, field, at)
                         : *reflection.MutableMessage(&message, field));
        else if (field->type() == FieldDescriptor::TYPE_STRING)
          words.push_back(isList ? reflection.GetRepeatedString(message, field, at)
                                 : reflection.GetString(message, field));
      }
    }
  }

  template <typename T>
  std::vector<T *> all() {
    std::vector<T *> found;
    for (Message *message : messages)
      if (message->GetDescriptor() == T::descriptor())
        found.push_back(static_cast<T *>(message));
    return found;
  }

  /// One of the model's, or else a spare one, so that the change comes to nothing.
  template <typename T>
  T &any() {
    static T spare;
    spare.Clear();
    std::vector<T *> found = all<T>();
    return found.empty() ? spare : *pick(found);
  }

  /// Sets a field, or adds to a list.
  void put(Message &message, const FieldDescriptor *field) {
    using R = google::protobuf::Reflection;
    const R &reflection = *message.GetReflection();
    auto store = [&](auto set, auto add, auto value) {
      (reflection.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      return store(&R::SetInt32, &R::AddInt32, below(2) ? below(28) : static_cast<int>(integer()));
    case FieldDescriptor::CPPTYPE_INT64:
      return store(&R::SetInt64, &R::AddInt64, integer());
    case FieldDescriptor::CPPTYPE_UINT64:
      return store(&R::SetUInt64, &R::AddUInt64, integer());
    case FieldDescriptor::CPPTYPE_FLOAT:
      return store(&R::SetFloat, &R::AddFloat, real());
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return store(&R::SetDouble, &R::AddDouble, real());
    case FieldDescriptor::CPPTYPE_ENUM:
      return store(&R::SetEnum, &R::AddEnum,
                   field->enum_type()->value(below(field->enum_type()->value_count())));
    case FieldDescriptor::CPPTYPE_STRING:
      if (field->is_repeated())
        return reflection.AddString(&message, field, word(pick(words)));
      return reflection.SetString(&message, field, word(reflection.GetString(message, field)));
    default:
      // A copy of another message of its type, which also nests graphs.
      std::vector<Message *> donors = messages;
      std::erase_if(donors,
                    [&](Message *m) { return m->GetDescriptor() != field->message_type(); });
      std::string bytes = donors.empty() ? "" : pick(donors)->SerializeAsString();
      std::ignore = (field->is_repeated() ? reflection.AddMessage(&message, field)
                                          : reflection.MutableMessage(&message, field))
                        ->ParseFromString(bytes);
    }
  }

  void changeField() {
    Message &message = *pick(messages);
    const auto &reflection = *message.GetReflection();
    std::vector<const FieldDescriptor *> present;
    reflection.ListFields(message, &present);
    const auto &type = *message.GetDescriptor();
    const FieldDescriptor *field =
        present.empty() || below(8) == 0 ? type.field(below(type.field_count())) : pick(present);
    if (below(8) == 0)
      return reflection.ClearField(&message, field);
    // In a list: add an element, drop one, or do both.
    int kind = field->is_repeated() ? below(4) : 0;
    if (kind != 1)
      put(message, field);
    if (int size = kind > 0 ? reflection.FieldSize(message, field) : 0) {
      reflection.SwapElements(&message, field, below(size), size - 1);
      reflection.RemoveLast(&message, field);
    }
  }

  void setAttribute() {
    auto &node = any<onnx::NodeProto>();
    const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(node.op_type(), node.domain());
    if (!schema || schema->attributes().empty())
      return;
    const auto &[name, wanted] =
        *std::next(schema->attributes().begin(), below(schema->attributes().size()));
    auto old = llvm::find_if(*node.mutable_attribute(), [&](auto &a) { return a.name() == name; });
    Attribute &attribute = old != node.mutable_attribute()->end() ? *old : *node.add_attribute();
    attribute = wanted.default_value;
    attribute.set_name(name);
    attribute.set_type(wanted.type);
    if (wanted.type == Attribute::INT)
      attribute.set_i(integer());
    else if (wanted.type == Attribute::FLOAT)
      attribute.set_f(real());
    else if (wanted.type == Attribute::STRING)
      attribute.set_s(word(attribute.s()));
    for (int count = below(5); count > 0; --count) {
      if (wanted.type == Attribute::INTS)
        attribute.add_ints(below(2) ? 1 : integer());
      else if (wanted.type == Attribute::FLOATS)
        attribute.add_floats(real());
    }
  }

  /// With all that equal it, half of the time, so that operands still agree.
  void changeDim() {
    using Dim = onnx::TensorShapeProto::Dimension;
    Dim &chosen = any<Dim>();
    std::string old = below(2) ? chosen.SerializeAsString() : "";
    if (below(2))
      chosen.set_dim_param(std::string(1 + below(3), 'n'));
    else
      chosen.set_dim_value(integer());
    for (Dim *dim : all<Dim>())
      if (dim->SerializeAsString() == old)
        *dim = chosen;
  }

  void changeElement() {
    auto &tensor = any<onnx::TensorProto>();
    if (!tensor.int64_data().empty())
      tensor.set_int64_data(below(tensor.int64_data_size()), integer());
    if (!tensor.int32_data().empty())
      tensor.set_int32_data(below(tensor.int32_data_size()), static_cast<int>(integer()));
    if (!tensor.float_data().empty())
      tensor.set_float_data(below(tensor.float_data_size()), real());
  }

  std::string &anyOperand() {
    auto &node = any<onnx::NodeProto>();
    int position = below(node.input_size() + 1);
    return position < node.input_size() ? *node.mutable_input(position) : *node.add_input();
  }

  void feedConstant() {
    onnx::TensorProto &tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(anyOperand() = "c" + std::to_string(below(10000)));
    int count = 1;
    for (int rank = pick(std::array{0, 1, 1, 1, 2, 3}); rank > 0; --rank) {
      tensor.add_dims(below(5));
      count *= static_cast<int>(*tensor.dims().rbegin());
    }
    bool isReal = below(3) == 0;
    tensor.set_data_type(isReal ? onnx::TensorProto::FLOAT : onnx::TensorProto::INT64);
    while (count-- > 0)
      isReal ? tensor.add_float_data(real()) : tensor.add_int64_data(integer());
  }

  void rewire() {
    const auto &names = below(2) ? any<onnx::NodeProto>().input() : any<onnx::NodeProto>().output();
    std::string name = names.empty() ? "" : pick(names);
    anyOperand() = name;
  }

  void changeOp() {
    static const std::vector<onnx::OpSchema> schemas = onnx::OpSchemaRegistry::get_all_schemas();
    const onnx::OpSchema &schema = schemas[below(schemas.size())];
    auto &node = any<onnx::NodeProto>();
    node.set_op_type(schema.Name());
    node.set_domain(schema.domain());
    while (node.input_size() > schema.max_input())
      node.mutable_input()->RemoveLast();
    while (node.input_size() < schema.min_input())
      node.add_input(any<onnx::ValueInfoProto>().name());
    // Last, since it frees messages that are listed.
    node.clear_attribute();
  }

  void changeTypes() {
    int old = any<onnx::TypeProto::Tensor>().elem_type(),
        fresh = below(onnx::TensorProto::DataType_ARRAYSIZE);
    for (auto *type : all<onnx::TypeProto::Tensor>())
      if (type->elem_type() == old)
        type->set_elem_type(fresh);
  }

  void changeOpset() { any<onnx::OperatorSetIdProto>().set_version(1 + below(29)); }

  onnx::ModelProto &model;
  std::minstd_rand random;
  std::vector<Message *> messages;
  std::vector<std::string> words;
};

bool parse(onnx::ModelProto &model, const uint8_t *data, size_t size) {
  return model.ParseFromArray(data, static_cast<int>(size)) && model.has_graph();
}

/// Returns the size, or 0 if the model does not fit.
size_t write(const onnx::ModelProto &model, uint8_t *data, size_t maxSize) {
  size_t size = model.ByteSizeLong();
  return size <= maxSize && model.SerializeToArray(data, static_cast<int>(size)) ? size : 0;
}

} // namespace
} // namespace glassine

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t maxSize,
                                          unsigned seed) {
  onnx::ModelProto model;
  if (seed % 16 == 0 || !glassine::parse(model, data, size))
    return LLVMFuzzerMutate(data, size, maxSize);
  glassine::Mutator(model, seed).mutate();
  return glassine::write(model, data, maxSize);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t *first, size_t firstSize,
                                            const uint8_t *second, size_t secondSize, uint8_t *data,
                                            size_t maxSize, unsigned seed) {
  onnx::ModelProto model, other;
  // libFuzzer asks for this as often as for a mutation, which is more than it is worth.
  if (seed % 4 != 0 || !glassine::parse(model, first, firstSize) ||
      !glassine::parse(other, second, secondSize))
    return 0;
  glassine::Mutator(model, seed).append(other);
  return glassine::write(model, data, maxSize);
}

// NOLINTEND(readability-identifier-naming)
