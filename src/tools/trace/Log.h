#pragma once

#include "tools/trace/Parts.h"
#include "tools/trace/Slice.h"
#include "tools/trace/TraceResult.h"

namespace glassine::trace {

/// Turns a run's notifications into the lines of a trace.
class Log {
public:
  /// `ports` has the model's inputs and outputs, by the numbers of their buffers.
  /// With a `selection`, only those statements are shown, and no loops or branches.
  Log(const Instrumentation &code, std::map<size_t, Filling> ports, ArrayRef<Part> parts,
      std::optional<Selection> selection, int64_t limit, TraceResult &result)
      : code(code), ports(std::move(ports)), parts(parts), selection(std::move(selection)),
        limit(limit), result(result) {}

  void operator()(const Site &site, const Frame &frame);

private:
  struct Place {
    std::string name;
    Extents indices;
    std::string str() const;
  };

  void add(TraceLine line);
  void enterKernel(const Launch &launch);
  void leaveKernel(const Launch &launch);
  void statement(const Site &site, const Frame &frame, int64_t lane);
  std::string bufferName(size_t buffer) const;
  /// The same place with the indices of the whole tensor, if it is in a part of that.
  Place inWhole(Place place) const;
  Place placeIn(const Filling &tensor, int64_t element) const;
  Place placeOf(const Term &term, const Frame &frame, int64_t lane) const;
  /// As `placeOf`, but in the tensor that fills the buffer, rather than in a view or a part of it.
  Place wholePlaceOf(const Term &term, const Frame &frame, int64_t lane, bool isTarget) const;
  /// In parentheses if it binds less tightly than `precedence`.
  std::string expression(const Term &term, const Frame &frame, int64_t lane, int precedence) const;

  const Instrumentation &code;
  std::map<size_t, Filling> ports;
  ArrayRef<Part> parts;
  std::optional<Selection> selection;
  int64_t limit;
  TraceResult &result;
  /// The tensors that buffers of the arena hold now, by the buffers' numbers.
  std::map<size_t, std::string> tenants;
  /// The number of the next statement in its unit.
  int64_t count = 0;
  /// The cells that hold a value which the log has shown.
  std::set<Cell> known;
};

} // namespace glassine::trace
