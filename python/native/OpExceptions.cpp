#include "OpExceptions.h"

#include "support/Printable.h"

#include <nanobind/stl/string.h>

namespace nb = nanobind;

namespace glassine::python {

static thread_local OpExceptions *innermost = nullptr;

OpExceptions::OpExceptions() : outer(std::exchange(innermost, this)) {}
OpExceptions::~OpExceptions() { innermost = outer; }

std::string OpExceptions::note(const char *culprit) {
  try {
    throw;
  } catch (const nb::python_error &raised) {
    if (!raised.matches(PyExc_Exception)) {
      if (innermost)
        innermost->interruption = std::current_exception();
      return "it was interrupted";
    }
    // Before Python 3.12, only this makes the value an exception, with its traceback.
    std::ignore = raised.what();
    auto describe = nb::module_::import_("glassine._custom_ops").attr("describe_failure");
    auto message = nb::cast<std::string>(describe(culprit, raised.value()));
    if (innermost) {
      if (!innermost->causes)
        innermost->causes = nb::dict();
      innermost->causes[message.c_str()] = raised.value();
    }
    return message;
  } catch (const std::exception &error) {
    return format("{0} failed: {1}", culprit, error.what());
  }
}

void OpExceptions::rethrowInterruption() {
  if (innermost && innermost->interruption)
    std::rethrow_exception(innermost->interruption);
}

void OpExceptions::raiseIfCaused(const Error &error) const {
  if (!causes)
    return;
  for (auto [message, cause] : nb::borrow<nb::dict>(causes)) {
    if (!StringRef(error.what()).contains(nb::str(message).c_str()))
      continue;
    const char *name = dynamic_cast<const ModelError *>(&error) ? "ModelError" : "RunError";
    nb::object type = nb::module_::import_("glassine._errors").attr(name);
    nb::object raised = type(printableLines(error.what()));
    raised.attr("__cause__") = cause;
    PyErr_SetObject(type.ptr(), raised.ptr());
    throw nb::python_error();
  }
}

} // namespace glassine::python
