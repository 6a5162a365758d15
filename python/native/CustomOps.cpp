// Gives a `glassine.CustomOp` the C interface of custom_ops.h.

#include "CustomOps.h"

#include "Arrays.h"
#include "OpExceptions.h"
#include "Unlocked.h"

#include "compile/Options.h"
#include "glassine/custom_ops.h"
#include "import/custom/Registration.h"
#include "support/Printable.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace glassine::python {
namespace {

/// A `glassine_dim`'s two fields.
using DimFields = std::pair<int64_t, size_t>;

glassine_dim toDim(DimFields fields) { return {fields.first, fields.second}; }

/// Python's handle on one call of a shape rule, which it may keep for longer.
struct InferenceHandle {
  glassine_inference *get() const {
    if (!inference)
      throw Error("a symbolic size has no meaning once its shape rule has returned");
    return inference;
  }

  glassine_inference *inference;
};

/// A copy, since the function may keep the array or write to it.
nb::object arrayOf(const glassine_tensor &tensor) { return toArray(Tensor::viewOf(tensor).copy()); }

nb::tuple describeNode(const glassine_custom_node &node) {
  nb::list attributes;
  for (const glassine_attribute &attribute : ArrayRef(node.attributes, node.attribute_count))
    attributes.append(
        nb::make_tuple(attribute.name, static_cast<int>(attribute.kind), arrayOf(attribute.value)));
  return nb::make_tuple(node.opset, node.output_count, attributes);
}

nb::object describeType(const glassine_type &type) {
  if (type.dtype == 0)
    return nb::none();
  auto listOf = [](ArrayRef<glassine_dim> dims) {
    nb::list list;
    for (glassine_dim dim : dims)
      list.append(DimFields(dim.value, dim.formula));
    return list;
  };
  nb::object values = nb::none();
  if (type.values) {
    size_t count = 1;
    for (glassine_dim dim : ArrayRef(type.shape, type.rank))
      count *= dim.value;
    values = listOf({type.values, count});
  }
  return nb::make_tuple(nameOf(static_cast<DType>(type.dtype)).str(),
                        listOf({type.shape, type.rank}), values);
}

void infer(nb::handle op, glassine_inference *inference) {
  nb::object handle = nb::cast(InferenceHandle{inference});
  auto expire =
      llvm::make_scope_exit([&] { nb::inst_ptr<InferenceHandle>(handle)->inference = nullptr; });
  nb::list inputs;
  for (const glassine_type &type : ArrayRef(inference->inputs, inference->node.input_count))
    inputs.append(describeType(type));
  op.attr("_infer")(handle, inputs, describeNode(inference->node));
}

void compute(nb::handle op, glassine_call *call) {
  nb::list inputs;
  for (const glassine_tensor &input : ArrayRef(call->inputs, call->node.input_count))
    inputs.append(input.dtype == 0 ? nb::none() : arrayOf(input));
  nb::list outputs(op.attr("_compute")(inputs, describeNode(call->node)));
  for (size_t index = 0; index < outputs.size(); ++index) {
    nb::object array = outputs[index];
    Tensor tensor = viewArray("", array);
    void *memory = call->output(call, index, static_cast<int32_t>(tensor.dtype()), tensor.rank(),
                                tensor.shape().data());
    if (!memory)
      return;
    if (tensor.dtype() != DType::String)
      llvm::copy(tensor.bytes(), static_cast<char *>(memory));
    else
      for (int64_t i = 0; i < tensor.size(); ++i)
        static_cast<const char **>(memory)[i] = call->copy_string(call, tensor.stringAt(i).data());
  }
}

/// Calls `work` with the GIL, and turns what it throws into a failure of `frame`.
template <typename Frame>
int callPython(void (*work)(nb::handle, Frame *), const char *culprit, void *op,
               Frame *frame) noexcept try {
  OpExceptions::rethrowInterruption();
  Relocked relocked;
  try {
    work(static_cast<PyObject *>(op), frame);
    return 0;
  } catch (const std::exception &) {
    return frame->fail(frame, OpExceptions::note(culprit).c_str());
  }
} catch (const std::exception &) {
  return frame->fail(frame, "it was interrupted");
}

struct PythonOp {
  PythonOp(nb::handle op, std::string domainName, std::string typeName, bool isRandom)
      : domain(std::move(domainName)), opType(std::move(typeName)),
        described{.version = GLASSINE_CUSTOM_OP_VERSION,
                  .domain = domain.c_str(),
                  .op_type = opType.c_str(),
                  .infer =
                      [](void *user, glassine_inference *inference) {
                        return callPython(infer, "its shape rule", user, inference);
                      },
                  .compute =
                      [](void *user, glassine_call *call) {
                        return callPython(compute, "its function", user, call);
                      },
                  .user = op.inc_ref().ptr(),
                  .is_random = isRandom} {}
  PythonOp(const PythonOp &) = delete;

  ~PythonOp() {
    nb::gil_scoped_acquire acquire;
    nb::handle(static_cast<PyObject *>(described.user)).dec_ref();
  }

  std::string domain, opType;
  glassine_custom_op described;
};

void defineInference(nb::module_ &module) {
  nb::class_<InferenceHandle>(module, "Inference")
      .def("add_output",
           [](const InferenceHandle &self, const std::string &dtype,
              const std::vector<DimFields> &shape) {
             auto dims = llvm::map_to_vector(shape, toDim);
             self.get()->add_output(self.get(), static_cast<int32_t>(dtypeFromName(dtype).value()),
                                    dims.size(), dims.data());
           })
      .def("combine",
           [](const InferenceHandle &self, DimFields a, int arithmetic, DimFields b) {
             glassine_dim result = self.get()->combine(
                 self.get(), toDim(a), static_cast<glassine_arithmetic>(arithmetic), toDim(b));
             return DimFields(result.value, result.formula);
           })
      .def("holds",
           [](const InferenceHandle &self, DimFields a, int relation, DimFields b) {
             int answer = self.get()->holds(self.get(), toDim(a),
                                            static_cast<glassine_relation>(relation), toDim(b));
             // This only ends the rule. The compiler reports the first failure.
             if (answer < 0)
               throw Error("the inference has failed");
             return answer != 0;
           })
      .def("describe", [](const InferenceHandle &self, DimFields dim) {
        return self.inference ? printable(self.get()->describe(self.get(), toDim(dim))) : "?";
      });
}

} // namespace

void defineCustomOps(nb::module_ &module) {
  defineInference(module);
  module.def("is_element_type", [](const std::string &name) {
    std::optional<DType> dtype = dtypeFromName(name);
    return dtype && !isList(*dtype);
  });
  module.def("add_custom_op", [](Options &options, nb::handle op) {
    auto owner = std::make_shared<PythonOp>(op, nb::cast<std::string>(op.attr("domain")),
                                            nb::cast<std::string>(op.attr("op_type")),
                                            nb::cast<bool>(nb::bool_(op.attr("is_random"))));
    addCustomOp(options.customOps, {owner, &owner->described});
  });
  module.def("set_custom_ops_from_environment",
             [](Options &options) { options.customOps = customOpsOfEnvironment(); });
  module.def("load_custom_ops", [](Options &options, const nb::bytes &path) {
    loadCustomOps(options.customOps, {path.c_str(), path.size()});
  });
}

} // namespace glassine::python
