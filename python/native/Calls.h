#pragma once

#include "OpExceptions.h"
#include "Unlocked.h"

#include "compile/Options.h"

#include <nanobind/stl/string.h>

/// What all the module's calls into the compiler share.
namespace glassine::python {

/// A class of `glassine._errors`.
nanobind::object publicName(const char *name);

/// For use within `released`, which passes its warnings on to Python.
Reporter reporter();

void dropWarnings();
void issueWarnings();

/// Calls native code without the GIL, then issues its warnings. `check` is as in `Unlocked`.
template <typename Call>
auto released(Call call, nanobind::handle check = {}) {
  dropWarnings();
  auto result = OpExceptions::around([&] {
    Unlocked unlocked(check);
    return call();
  });
  issueWarnings();
  return result;
}

/// A result in the two forms that the package builds its objects from.
template <typename Result>
nanobind::tuple described(const Result &result) {
  return nanobind::make_tuple(format("{0}", toJson(result)), toText(result));
}

inline StringRef view(const nanobind::bytes &bytes) { return {bytes.c_str(), bytes.size()}; }

} // namespace glassine::python
