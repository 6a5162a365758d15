// The module `glassine._native`. The Python package wraps it in the public API.

#include "Arrays.h"
#include "Calls.h"
#include "Comparing.h"
#include "CustomOps.h"
#include "Exec.h"
#include "Inputs.h"
#include "Quantize.h"
#include "Unlocked.h"

#include "compile/Compile.h"
#include "compile/InputChecks.h"
#include "import/SupportedOps.h"
#include "import/model/Notation.h"
#include "session/OrtConfig.h"
#include "session/Session.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/Printable.h"
#include "tools/check/Checks.h"
#include "tools/probe/Prober.h"
#include "tools/profile/Profile.h"
#include "tools/summary/Summary.h"
#include "tools/trace/Trace.h"
#include "transform/simplify/Simplify.h"

#include "llvm/ADT/StringSet.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace glassine::python {
namespace {

void translate(const std::exception_ptr &thrown, void *) {
  auto raise = [](const char *type, const std::exception &error) {
    PyErr_SetString(publicName(type).ptr(), printableLines(error.what()).c_str());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const ModelError &error) {
    raise("ModelError", error);
  } catch (const InputError &error) {
    raise("InputError", error);
  } catch (const RunError &error) {
    raise("RunError", error);
  } catch (const Error &error) {
    raise("Error", error);
  } catch (const InternalError &error) {
    raise("InternalError", error);
  }
}

ModelSource sourceOf(StringRef model, bool isPath, const Options &options) {
  return isPath ? ModelSource::fromPath(model)
                : ModelSource::fromBytes(model.str(), options.dataFolder);
}

CompileSource compileSourceOf(StringRef model, bool isPath, const Options &options) {
  return isPath ? CompileSource::fromPath(model) : sourceOf(model, isPath, options);
}

nb::list run(const Observer &observer, const std::vector<std::string> &names, const nb::dict &feeds,
             const std::optional<nb::callable> &check) {
  Inputs inputs(feeds);
  nb::list outputs;
  for (const Tensor &output :
       released([&] { return fetchTensors(observer, inputs.tensors, names); },
                check ? check->ptr() : nullptr))
    outputs.append(toArray(output));
  return outputs;
}

nb::list runInto(const Session &session, const std::vector<std::string> &names,
                 const nb::dict &feeds, const nb::dict &out,
                 const std::optional<nb::callable> &check) {
  Inputs inputs(feeds, out, session.signature());
  return inputs.outputs(
      released([&] { return session.run(inputs.tensors, names, {}, inputs.destinations); },
               check ? check->ptr() : nullptr),
      names, session.signature());
}

nb::list listCaches(const Session &session) {
  nb::list caches;
  for (const CachePorts &cache : session.caches())
    caches.append(nb::make_tuple(cache.input, session.signature().outputs[cache.output].name,
                                 cache.axis, cache.grows));
  return caches;
}

void probe(const Observer &observer, const std::vector<std::string> &selectors,
           const nb::dict &feeds, const nb::callable &receive) {
  Inputs inputs(feeds);
  llvm::StringSet<> seen;
  auto pass = [&](const Probe &probe) {
    const Tensor &tensor = probe.tensor;
    if (!tensor || !seen.insert(probe.key()).second)
      return;
    Tensor copy = tensor.copy();
    Relocked relocked;
    receive(probe.key(), toArray(copy), probe.isRecomputed);
  };
  released([&] { return probeRun(observer, inputs.tensors, selectors, {pass}); });
}

nb::tuple check(const Observer &observer, Check kind, const nb::dict &feeds) {
  Inputs inputs(feeds);
  CheckResult result = released([&] { return checkRun(observer, inputs.tensors, kind); });
  return nb::make_tuple(format("{0}", llvm::json::Value(toJson(result))), formatFindings(result));
}

nb::tuple inspectSession(const Session &session, bool withIR) {
  Options options = session.options();
  options.watch = {};
  return described(
      released([&] { return summarize(session.source().load(), options, withIR, {}); }));
}

nb::tuple profileSession(const Session &session, const nb::dict &feeds, const nb::dict &out,
                         int64_t runs, int64_t warmup, const std::string &by, int64_t depth,
                         const std::string &sort, const nb::bytes &tracePath) {
  Inputs inputs(feeds, out, session.signature());
  ProfileRequest request{runs,
                         warmup,
                         ProfileRequest::groupingNamed(by),
                         depth,
                         ProfileRequest::orderNamed(sort),
                         view(tracePath).str()};
  return described(
      released([&] { return profile(session, inputs.tensors, request, inputs.destinations); }));
}

nb::tuple traceSession(const Session &session, const nb::dict &feeds, const std::string &node,
                       const std::optional<std::vector<int64_t>> &at, int64_t limit,
                       bool optimized) {
  Inputs inputs(feeds);
  TraceRequest request{.node = node, .limit = limit, .optimized = optimized};
  if (at)
    request.at = Extents(ArrayRef(*at));
  return described(released([&] { return traceNode(session, inputs.tensors, request); }));
}

void defineOptions(nb::module_ &module) {
  nb::class_<WatchOptions>(module, "WatchOptions")
      .def_rw("print_before", &WatchOptions::printBefore)
      .def_rw("print_after", &WatchOptions::printAfter)
      .def_rw("elide_larger_than", &WatchOptions::elideLargerThan)
      .def_rw("dump_pass", &WatchOptions::dumpPass)
      .def_rw("dump_function", &WatchOptions::dumpFunction)
      .def_rw("time_passes", &WatchOptions::timePasses)
      .def_rw("remarks", &WatchOptions::remarks)
      .def("set_scope",
           [](WatchOptions &self, const std::string &scope) {
             self.printsFunctions = scopeIsFunction(scope);
           })
      .def("set_dump_folder",
           [](WatchOptions &self, const nb::bytes &path) { self.dumpFolder = view(path); });
  module.def("list_passes", listPasses);
  module.def("read_ort_config", [](const nb::callable &lookUp) {
    OrtConfig config = OrtConfig::read(
        [&](const std::string &key) { return nb::cast<std::optional<std::string>>(lookUp(key)); });
    return nb::make_tuple(config.threads, config.dataFolder);
  });
  module.def("supported_ops", [] {
    nb::list names;
    for (StringRef name : supportedOps())
      names.append(name.str());
    return names;
  });
  nb::class_<CodeOptions>(module, "CodeOptions")
      .def_rw("cpu", &CodeOptions::cpu)
      .def_rw("target", &CodeOptions::target)
      .def_rw("disabled_rewrites", &CodeOptions::disabledRewrites);
  nb::class_<Specialization>(module, "Specialization")
      .def_rw("dims", &Specialization::dims)
      .def_rw("kept_inputs", &Specialization::keptInputs);
  nb::class_<Options>(module, "Options")
      .def(nb::init<>())
      .def_rw("specialization", &Options::specialization)
      .def_rw("code", &Options::code)
      .def_rw("threads", &Options::threads)
      .def_rw("cache", &Options::cache)
      .def_rw("optional_dims", &Options::optionalDims)
      .def("set_data_folder",
           [](Options &self, const nb::bytes &path) { self.dataFolder = view(path); })
      .def_rw("watch", &Options::watch)
      .def("set_fold_growth_limit",
           [](Options &self, const std::string &size) {
             self.code.foldGrowthLimit = parseSize(size);
           })
      .def("set_memory_limit",
           [](Options &self, const std::string &size) { self.memoryLimit = parseSize(size); })
      .def("set_level",
           [](Options &self, const std::string &level) {
             self.code.optimize = levelOptimizes(level);
           })
      .def("set_backend",
           [](Options &self, const std::string &name) { self.backend = backendNamed(name); })
      .def("set_shape",
           [](Options &self, const std::string &name, const std::vector<int64_t> &shape) {
             self.specialization.shapes[name] = Extents(ArrayRef(shape));
           })
      .def("bind", [](Options &self, const std::string &name, nb::object array) {
        Tensor tensor = viewArray(name, array);
        self.specialization.bound[name] = tensor.copy();
      });
}

void defineSignature(nb::module_ &module) {
  nb::class_<DeclaredDim>(module, "Dim")
      .def_ro("value", &DeclaredDim::value)
      .def_ro("name", &DeclaredDim::name);
  nb::class_<Declaration>(module, "Declaration")
      .def_ro("name", &Declaration::name)
      .def_ro("type", &Declaration::onnxType)
      .def_ro("shape", &Declaration::shape)
      .def_ro("held_shape", &Declaration::heldShape);
  nb::class_<Signature>(module, "Signature")
      .def_ro("inputs", &Signature::inputs)
      .def_ro("overridable", &Signature::overridable)
      .def_ro("outputs", &Signature::outputs);
  nb::class_<ModelMetadata>(module, "Metadata")
      .def_ro("producer", &ModelMetadata::producer)
      .def_ro("graph_name", &ModelMetadata::graphName)
      .def_ro("description", &ModelMetadata::description)
      .def_ro("graph_description", &ModelMetadata::graphDescription)
      .def_ro("domain", &ModelMetadata::domain)
      .def_ro("version", &ModelMetadata::version)
      .def_ro("properties", &ModelMetadata::properties);
}

/// Paths are bytes, since they need not be text.
void defineCalls(nb::module_ &module) {
  struct LedgerScope {
    std::optional<FileLedger> ledger;
  };
  nb::class_<LedgerScope>(module, "FileLedger")
      .def(nb::init<>())
      .def("__enter__", [](LedgerScope &self) { self.ledger.emplace(); })
      .def("__exit__", [](LedgerScope &self, const nb::args &) { self.ledger.reset(); });
  nb::class_<Session>(module, "Session")
      .def("note_files", &Session::noteFiles)
      .def("initializer_names",
           [](const Session &self) {
             return released([&] { return self.source().load().initializerNames(); });
           })
      .def_prop_ro("signature", &Session::signature)
      .def_prop_ro("metadata", &Session::metadata)
      .def("run_into", runInto, nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def("caches", listCaches)
      .def("inspect", inspectSession)
      .def("profile", profileSession)
      .def_prop_ro("is_library", &Session::isLibrary)
      .def_prop_ro("identity", [](const Session &self) { return self.source().identity().str(); })
      .def("model",
           [](const Session &self) {
             auto [path, bytes] = self.source().origin();
             StringRef either = path.empty() ? bytes : path;
             return nb::make_tuple(nb::bytes(either.data(), either.size()), !path.empty());
           })
      .def("trace", traceSession, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
  nb::enum_<Check>(module, "Check")
      .value("NAN", Check::NaN)
      .value("EVERY_NAN", Check::EveryNaN)
      .value("FLOAT16", Check::Float16);
  nb::class_<Observer>(module, "Observer")
      .def(nb::init<const Session &>(), nb::keep_alive<1, 2>())
      .def("run", run, nb::arg(), nb::arg(), nb::arg().none())
      .def("probe", probe)
      .def("check", check);
  module.def("open_session", [](const nb::bytes &model, bool isPath, const Options &options) {
    return released([&, bytes = view(model)] {
      return isPath ? Session::fromPath(bytes, options, reporter())
                    : Session::fromBytes(bytes.str(), options, reporter());
    });
  });
  module.def("compile_library", [](const nb::bytes &model, bool isPath, const nb::bytes &output,
                                   const Options &options) {
    LibraryFiles files = released([&, bytes = view(model), path = view(output)] {
      return compileToLibrary(compileSourceOf(bytes, isPath, options), path, options, reporter());
    });
    nb::list paths;
    for (const std::string &file : {files.library, files.header, files.weights})
      paths.append(nb::bytes(file.data(), file.size()));
    return paths;
  });
  module.def(
      "inspect", [](const nb::bytes &model, bool isPath, bool withIR, const Options &options) {
        return described(released([&, bytes = view(model)] {
          return summarize(sourceOf(bytes, isPath, options).load(), options, withIR, reporter());
        }));
      });
  module.def("simplify", [](const nb::bytes &model, bool isPath, const nb::bytes &output,
                            const Options &options) {
    auto [before, after, data] = released([&, bytes = view(model), path = view(output)] {
      return simplifyModel(sourceOf(bytes, isPath, options), path, options, reporter());
    });
    auto fields = [](const ModelSize &size) {
      return nb::make_tuple(size.opCounts, size.initializers, size.bytes);
    };
    return nb::make_tuple(fields(before), fields(after), nb::bytes(data.data(), data.size()));
  });
  module.def("compile_text", [](const nb::bytes &model, bool isPath, const std::string &stage,
                                const nb::bytes &output, const Options &options) {
    return released([&, bytes = view(model), path = view(output)] {
      return compileToText(compileSourceOf(bytes, isPath, options), stageNamed(stage), path,
                           options, reporter());
    });
  });
}

} // namespace
} // namespace glassine::python

NB_MODULE(_native, module) {
  using namespace glassine::python;
  importNumPy();
  guardForks();
  module.def("from_dlpack", fromDLPack);
  module.def("dtype_of_code", numpyTypeOf);
  module.def("onnx_type_of", [](nb::handle type) {
    glassine::DType dtype = dtypeOfNumPy(type);
    return nb::make_tuple(static_cast<int>(dtype), glassine::tensorNotation(dtype));
  });
  // Sessions that daemon threads or cycles hold at exit are no leak worth a message.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = glassine::version().str();
  module.attr("claimed_ort_release") = glassine::claimedOrtRelease;
  defineOptions(module);
  defineCustomOps(module);
  defineComparing(module);
  defineSignature(module);
  defineCalls(module);
  defineExec(module);
  defineQuantize(module);
}
