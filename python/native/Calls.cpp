#include "Calls.h"

#include "support/Printable.h"

#include <nanobind/stl/string.h>

namespace nb = nanobind;

namespace glassine::python {

nb::object publicName(const char *name) {
  return nb::module_::import_("glassine._errors").attr(name);
}

/// Warnings wait here until the native call has returned, since a filter may turn one into an
/// exception.
static thread_local std::vector<std::string> pendingWarnings;

/// Prints to the current `sys.stdout`, so that notebooks and redirections get the text.
static void show(const std::string &text) {
  Relocked relocked;
  nb::module_::import_("builtins")
      .attr("print")(text, nb::arg("end") = "", nb::arg("flush") = true);
}

Reporter reporter() {
  return {.warn = [](const std::string &message) { pendingWarnings.push_back(message); },
          .show = show};
}

void dropWarnings() { pendingWarnings.clear(); }

void issueWarnings() {
  // Level 2 is the caller of the package's function.
  for (const std::string &message : std::exchange(pendingWarnings, {}))
    if (PyErr_WarnEx(publicName("GlassineWarning").ptr(), printableLines(message).c_str(), 2) < 0)
      throw nb::python_error();
}

} // namespace glassine::python
