#include "Comparing.h"

#include "Arrays.h"
#include "Calls.h"
#include "Inputs.h"

#include "tools/diff/reduce/Extract.h"
#include "tools/report/Report.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace glassine::python {

static std::vector<NamedTensor> copiesOf(const nb::dict &arrays) {
  std::vector<NamedTensor> tensors;
  for (Inputs views(arrays); const NamedTensor &view : views.tensors)
    tensors.push_back({view.name, view.tensor.copy()});
  return tensors;
}

static nb::dict arraysOf(ArrayRef<NamedTensor> tensors) {
  nb::dict arrays;
  for (const auto &[name, tensor] : tensors)
    arrays[name.c_str()] = toArray(tensor.copy());
  return arrays;
}

/// `start` returns an iterator of feeds, which are named by their numbers.
static Samples samplesFrom(nb::handle start) {
  return [start](auto visit) {
    struct Iterator {
      ~Iterator() {
        Relocked relocked;
        object.reset();
      }
      nb::object object;
    } iterator;
    for (size_t number = 0;; ++number) {
      Sample sample{std::to_string(number)};
      {
        Relocked relocked;
        if (!iterator.object)
          iterator.object = start();
        nb::object feeds =
            nb::module_::import_("builtins").attr("next")(iterator.object, nb::none());
        if (feeds.is_none())
          return;
        blamingSample(sample, [&] { sample.inputs = copiesOf(nb::cast<nb::dict>(feeds)); });
      }
      visit(sample);
    }
  };
}

/// Calls `work` without the GIL. `given` is one dict of feeds, a folder's path, or as for
/// `samplesFrom`.
template <typename Work>
static nb::tuple onSamples(const Signature &signature, nb::handle given, Work work) {
  std::optional<Inputs> inputs;
  Samples samples;
  if (nb::isinstance<nb::dict>(given))
    samples = oneSample(inputs.emplace(nb::borrow<nb::dict>(given)).tensors);
  else if (nb::isinstance<nb::bytes>(given))
    samples = samplesIn(view(nb::borrow<nb::bytes>(given)), signature);
  else
    samples = samplesFrom(given);
  return described(released([&] { return work(samples); }));
}

static nb::tuple diffSession(const Session &session, nb::handle given, const DiffOptions &options) {
  return onSamples(
      options.against.inputsOfBoth(session.signature()), given,
      [&](const Samples &samples) { return diff(session, samples, options, reporter()); });
}

static nb::tuple reportSession(const Session &session, nb::handle given, const nb::bytes &path,
                               std::optional<int64_t> runs, std::optional<int64_t> warmup,
                               std::optional<DiffOptions> comparison) {
  Signature both =
      comparison ? comparison->against.inputsOfBoth(session.signature()) : session.signature();
  ReportRequest request{view(path).str(), runs, warmup, std::move(comparison)};
  return onSamples(both, given, [&](const Samples &samples) {
    return writeReport(session, samples, request, reporter());
  });
}

static nb::tuple extractFrom(const Session &session, const nb::dict &feeds,
                             std::vector<std::string> from, std::vector<std::string> to,
                             const nb::bytes &folder) {
  Inputs inputs(feeds);
  ExtractRequest request{std::move(from), std::move(to), view(folder).str()};
  return described(released([&] { return extract(session, inputs.tensors, request); }));
}

static void defineDiffOptions(nb::module_ &module) {
  nb::class_<DiffOptions>(module, "DiffOptions")
      .def(nb::init<>())
      .def_rw("map", &DiffOptions::map)
      .def("read_map",
           [](DiffOptions &self, const nb::bytes &path) { self.map = readNameMap(view(path)); })
      .def(
          "set_tolerance",
          [](DiffOptions &self, std::optional<double> relative, std::optional<double> absolute) {
            self.tolerance = {relative, absolute};
          },
          nb::arg().none(), nb::arg().none())
      .def("set_repro_folder",
           [](DiffOptions &self, const nb::bytes &path) { self.reproFolder = view(path); })
      .def("open",
           [](DiffOptions &self, const nb::bytes &path, const Session &session) {
             self.against = released(
                 [&, bytes = view(path)] { return Reference::open(bytes, session, reporter()); });
           })
      .def("set_model",
           [](DiffOptions &self, std::shared_ptr<const Session> model) {
             model->noteFiles();
             self.against = {.title = "the other model", .model = std::move(model)};
           })
      .def("set_tensors",
           [](DiffOptions &self, const nb::dict &tensors) {
             self.against = {
                 .title = "the saved tensors", .saved = copiesOf(tensors), .pairsByValue = true};
           })
      .def(
          "set_engine",
          [](DiffOptions &self, nb::handle run, const std::string &title) {
            self.against = {.title = title, .engine = [run](ArrayRef<NamedTensor> inputs) {
                              Relocked relocked;
                              return copiesOf(nb::cast<nb::dict>(run(arraysOf(inputs))));
                            }};
          },
          nb::keep_alive<1, 2>())
      .def("saved_inputs", [](const DiffOptions &self, const Session &session) {
        return self.against.saved ? arraysOf(inputsAmong(*self.against.saved, session.signature()))
                                  : nb::dict();
      });
}

void defineComparing(nb::module_ &module) {
  defineDiffOptions(module);
  module.def("diff", diffSession);
  module.def("report", reportSession, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg().none(), nb::arg().none());
  module.def("extract", extractFrom);
  module.def("list_samples", [](const nb::bytes &folder) {
    nb::list paths;
    for (const std::string &path : listSamples(view(folder)))
      paths.append(nb::bytes(path.data(), path.size()));
    return paths;
  });
  module.def("read_sample", [](const nb::bytes &path, const Signature &signature) {
    return arraysOf(readSample(view(path), signature));
  });
  module.def("read_signature",
             [](const nb::bytes &model) { return ModelSource::fromPath(view(model)).signature(); });
  module.def("write_npz", [](const nb::bytes &path, const nb::dict &arrays) {
    writeNpz(view(path), Inputs(arrays).tensors);
  });
}

} // namespace glassine::python
