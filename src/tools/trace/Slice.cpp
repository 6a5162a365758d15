#include "tools/trace/Slice.h"

#include <deque>

namespace glassine::trace {

using Cells = std::set<Cell>;

/// For each unit that stores a wanted cell, the number of the last statement that does. With
/// `before`, only each cell's last store before that unit counts.
/// Adds the buffers that the launch stores to `written`.
static std::map<int64_t, int64_t> unitsThatStore(size_t launch, const Cells &wanted,
                                                 std::optional<int64_t> before, Rerun rerun,
                                                 std::set<int64_t> &written) {
  std::map<int64_t, int64_t> units;
  std::map<Cell, std::pair<int64_t, int64_t>> lastStores;
  int64_t count = 0;
  rerun([&](const Site &site, const Frame &frame) {
    if (site.launch != launch)
      return;
    if (site.kind == Site::Kind::Unit)
      count = 0;
    if (site.kind != Site::Kind::Statement)
      return;
    int64_t first = std::exchange(count, count + site.target.value.lanes);
    if (site.target.kind != Term::Kind::Element)
      return;
    for (int64_t lane = 0; lane < site.target.value.lanes; ++lane) {
      if (!frame.isActive(site.target, lane))
        continue;
      Cell cell = frame.cellOf(site.target, lane);
      written.insert(cell.buffer);
      if (!wanted.contains(cell))
        continue;
      if (!before)
        units[frame.unit()] = first + lane;
      else if (frame.unit() < *before)
        lastStores[cell] = {frame.unit(), first + lane};
    }
  });
  for (auto [unit, number] : llvm::make_second_range(lastStores))
    units[unit] = std::max(units[unit], number);
  return units;
}

namespace {
struct Statement {
  int64_t number;
  Cell target;
  SmallVector<Cell, 1> operands;
};
} // namespace

/// Adds one launch's share to `selection`, and returns what is wanted of the launches before it.
static Cells sliceLaunch(const Instrumentation &code, size_t launch, const Cells &wanted,
                         Rerun rerun, Selection &selection,
                         std::optional<int64_t> beforeUnit = std::nullopt) {
  // The buffers that traced statements store to. Operands from any other buffer need not be
  // followed, and are most of a layer's.
  std::set<int64_t> written{Cell::variable};
  for (const Launch &before : ArrayRef(code.launches).take_front(launch))
    written.insert(before.buffers.begin(), before.buffers.end());
  std::map<int64_t, int64_t> units = unitsThatStore(launch, wanted, beforeUnit, rerun, written);
  // What each unit finds in scratch memory, such as operands that an earlier one packed.
  std::map<int64_t, Cells> inherited;
  Cells untouched = wanted, earlier;
  std::deque<Statement> statements;
  int64_t unit = 0, count = 0;
  auto finishUnit = [&] {
    Cells live;
    for (const Statement &statement : llvm::reverse(statements)) {
      if (live.erase(statement.target) + untouched.erase(statement.target) == 0)
        continue;
      selection[{launch, unit}].insert(statement.number);
      live.insert(statement.operands.begin(), statement.operands.end());
    }
    for (Cell cell : live) {
      if (cell.buffer >= 0)
        earlier.insert(cell);
      else if (cell.buffer == Cell::scratch)
        inherited[unit].insert(cell);
    }
    statements.clear();
  };

  if (!units.empty())
    rerun([&](const Site &site, const Frame &frame) {
      if (site.launch != launch)
        return;
      if (site.kind == Site::Kind::Unit || site.kind == Site::Kind::Exit) {
        finishUnit();
        unit = frame.unit();
        count = 0;
      }
      if (site.kind != Site::Kind::Statement || !units.contains(unit) || count > units[unit])
        return;
      for (int64_t lane = 0; lane < site.target.value.lanes; ++lane, ++count) {
        if (!frame.isActive(site.target, lane))
          continue;
        Statement &statement = statements.emplace_back(count, frame.cellOf(site.target, lane));
        frame.forEachOperand(site.expression, lane, [&](Cell cell) {
          if (written.contains(cell.buffer))
            statement.operands.push_back(cell);
        });
      }
    });
  if (!beforeUnit)
    earlier.merge(untouched);
  for (const auto &[heir, cells] : inherited)
    earlier.merge(sliceLaunch(code, launch, cells, rerun, selection, heir));
  return earlier;
}

Selection sliceBackwards(const Instrumentation &code, Cell cell, Rerun rerun) {
  Selection selection;
  Cells wanted{cell};
  for (size_t launch = code.launches.size(); launch-- > 0;)
    wanted = sliceLaunch(code, launch, wanted, rerun, selection);
  return selection;
}

} // namespace glassine::trace
