#include "Exec.h"

#include "Calls.h"
#include "Inputs.h"

#include "support/Printable.h"
#include "tools/exec/Launcher.h"
#include "tools/exec/Monitor.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <cstdio>

namespace nb = nanobind;

namespace glassine::python {

static nb::bytes bytesOf(StringRef text) { return nb::bytes(text.data(), text.size()); }

static void defineLauncher(nb::module_ &module) {
  nb::class_<ExecOptions>(module, "ExecOptions")
      .def(nb::init<>())
      .def_static("from_environment", ExecOptions::fromEnvironment)
      .def("set_record_folder",
           [](ExecOptions &self, const nb::bytes &path) { self.recordFolder = view(path); })
      .def("set_record_limit",
           [](ExecOptions &self, const std::string &size) { self.recordBytes = parseSize(size); })
      .def_rw("record_runs", &ExecOptions::recordRuns)
      .def_rw("profile", &ExecOptions::profile)
      .def_rw("check_nan", &ExecOptions::checkNaN)
      .def_rw("checks_every_nan", &ExecOptions::checksEveryNaN)
      .def_rw("compare", &ExecOptions::compare)
      .def_rw("fallback", &ExecOptions::fallback)
      .def_prop_ro("monitors", &ExecOptions::monitors);
  nb::class_<Launcher>(module, "Launcher")
      .def(nb::init<ExecOptions>())
      .def("environment",
           [](const Launcher &self) {
             nb::dict variables;
             for (const auto &[name, value] : self.environment())
               variables[bytesOf(name)] = bytesOf(value);
             return variables;
           })
      .def("summary", [](const Launcher &self) { return toText(self.summary()); });
}

/// These are for the user of `exec`, so the program's filters of warnings must not hide them.
static void warnUser(const std::string &message) {
  std::fprintf(stderr, "glassine: warning: %s\n", printableLines(message).c_str());
}

/// `Monitor::Result::overhead` of this thread's last run.
static thread_local Monitor::Nanoseconds lastOverhead;

static nb::list runMonitored(Monitor &monitor, const Session &session,
                             const std::vector<std::string> &names, const nb::dict &feeds,
                             const nb::dict &out, const std::optional<nb::callable> &check) {
  Inputs inputs(feeds, out, session.signature());
  auto [outputs, overhead] =
      released([&] { return monitor.run(inputs.tensors, names, inputs.destinations); },
               check ? check->ptr() : nullptr);
  lastOverhead = overhead;
  return inputs.outputs(outputs, names, session.signature());
}

void defineExec(nb::module_ &module) {
  using Nanoseconds = Monitor::Nanoseconds;
  defineLauncher(module);
  nb::class_<Monitor>(module, "Monitor")
      .def("run", runMonitored, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none())
      .def_static("last_overhead", [] { return lastOverhead.count(); })
      .def("note_peer_start",
           [](Monitor &self, int64_t time) { self.notePeerStart(Nanoseconds(time)); })
      .def("note_comparison",
           [](Monitor &self, int64_t own, int64_t peer,
              const std::vector<std::tuple<std::string, double, double>> &outputs) {
             std::vector<Monitor::Difference> differences;
             for (const auto &[name, largest, magnitude] : outputs)
               differences.push_back({name, largest, magnitude});
             self.noteComparison(Nanoseconds(own), Nanoseconds(peer), differences);
           });
  module.def(
      "open_monitor",
      [](const Session &session, int64_t startTime) {
        return released([&] { return Monitor::open(session, Nanoseconds(startTime), {warnUser}); });
      },
      nb::keep_alive<0, 1>());
}

} // namespace glassine::python
