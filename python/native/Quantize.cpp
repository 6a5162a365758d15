#include "Quantize.h"

#include "Arrays.h"
#include "Calls.h"
#include "Inputs.h"

#include "support/FileLedger.h"
#include "support/Files.h"
#include "tools/probe/Prober.h"
#include "tools/profile/Profile.h"

#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace glassine::python {

static void stream(const Observer &observer, const std::vector<std::string> &names,
                   const nb::dict &feeds, const nb::callable &receive) {
  Inputs inputs(feeds);
  std::set<std::string> seen;
  auto pass = [&](StringRef name, const Tensor &tensor) {
    if (!seen.insert(name.str()).second)
      return;
    Tensor copy = tensor.copy();
    Relocked relocked;
    receive(name.str(), toArray(copy));
  };
  released([&] { return streamTensors(observer, inputs.tensors, names, pass); });
}

static std::set<std::string> selectedNodes(const Session &session,
                                           const std::vector<std::string> &selectors,
                                           const nb::dict &feeds) {
  Inputs inputs(feeds);
  std::set<std::string> nodes;
  auto note = [&](const Probe &probe) {
    if (probe.node)
      nodes.insert(probe.node->name);
  };
  released([&] { return probeRun(Observer(session), inputs.tensors, selectors, {note}); });
  return nodes;
}

/// The milliseconds of a run, each kernel's nodes and milliseconds, and the operations of all.
static nb::tuple kernelTimes(const Session &session, const nb::dict &feeds, int64_t runs) {
  Inputs inputs(feeds);
  ProfileRequest request{.runs = runs, .warmup = 0, .explains = false};
  Profile times = released([&] { return profile(session, inputs.tensors, request); });
  nb::list kernels;
  int64_t operations = 0;
  for (const ProfileRow &kernel : times.kernels) {
    kernels.append(nb::make_tuple(kernel.nodes, kernel.ms));
    operations += kernel.operations;
  }
  return nb::make_tuple(times.totalMs, kernels, operations);
}

void defineQuantize(nb::module_ &module) {
  using Bytes = const nb::bytes &;
  module.def("stream_tensors", stream);
  module.def("selected_nodes", selectedNodes);
  module.def("kernel_times", kernelTimes);
  module.def("reserve_output", [](Bytes path) { FileLedger::reserve(view(path)); });
  module.def("write_file", [](Bytes path, Bytes data) { writeFile(view(path), view(data)); });
  module.def("move_file", [](Bytes from, Bytes to) { moveFile(view(from), view(to)); });
}

} // namespace glassine::python
