#pragma once

#include "support/LLVM.h"

#include <string>
#include <vector>

namespace glassine {

/// The one table printer of every command. Columns of numbers align right, and others left. Cells
/// may be users' names, and are made safe for a terminal.
class Table {
public:
  explicit Table(std::vector<std::string> headings) { add(std::move(headings)); }

  /// A row may have fewer cells than there are headings.
  void add(std::vector<std::string> cells);

  /// One line for each row.
  std::string str() const;

private:
  std::vector<std::vector<std::string>> rows;
};

/// As "1 node" or "3 nodes".
std::string counted(size_t count, StringRef noun);

/// As "512 B" or "97.4 MiB".
std::string formatBytes(int64_t bytes);

} // namespace glassine
