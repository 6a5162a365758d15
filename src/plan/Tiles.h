#pragma once

#include "ir/ops/Schedules.h"
#include "plan/KernelPlan.h"

/// The register tiles of the kinds of kernel that multiply matrices.
namespace glassine {

/// The tile that should be fastest for `rows` by `columns` sums of `sumLength` products each.
Tile chooseTile(const Dim &rows, const Dim &columns, int64_t sumLength, const Dot &dot,
                const Target &target);

/// How many steps of a sum of that length one iteration should make. It divides the length.
int64_t chooseUnrolling(const Dim &length, Tile tile, const Target &target);

/// Makes the remark that gives a kernel's tile.
void noteTile(const KernelRequest &request, Tile tile, int64_t lanes);

/// The height of the short tile, for the last rows. Fewer than eight sums would be no faster, since
/// each waits for its own last step.
inline int64_t shortTileRows(Tile tile) {
  return std::max((tile.rows + 1) / 2, std::min(8 / tile.vectors, (2 * tile.rows + 2) / 3));
}

/// How many rows the last tile takes over from the one before, so that both can be short. With tall
/// tiles of 6 and short ones of 4, 13 rows go as 6, 4 and 3 in place of 6, 6 and 1, so this is 2.
Dim rowsMovedToLastTile(Tile tile, const Dim &rows);

} // namespace glassine
