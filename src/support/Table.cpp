#include "support/Table.h"

#include "runtime/Describe.h"
#include "support/Error.h"
#include "support/Printable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Unicode.h"

namespace glassine {

void Table::add(std::vector<std::string> cells) {
  for (std::string &cell : cells)
    cell = printable(cell);
  if (!rows.empty())
    cells.resize(rows.front().size());
  rows.push_back(std::move(cells));
}

static size_t widthOf(StringRef cell) {
  int columns = llvm::sys::unicode::columnWidthUTF8(cell);
  return columns < 0 ? cell.size() : columns;
}

std::string Table::str() const {
  std::vector<std::string> lines(rows.size());
  for (size_t column = 0; column < rows.front().size(); ++column) {
    size_t width = 0;
    bool isNumeric = true;
    for (auto [number, row] : llvm::enumerate(rows)) {
      StringRef digits = StringRef(row[column]).ltrim("+-");
      width = std::max(width, widthOf(row[column]));
      isNumeric &= number == 0 || digits.empty() || llvm::isDigit(digits.front());
    }
    for (auto [line, row] : llvm::zip(lines, rows)) {
      std::string padding(width - widthOf(row[column]), ' ');
      line += (isNumeric ? padding + row[column] : row[column] + padding) + "  ";
    }
  }
  std::string text;
  for (StringRef line : lines)
    text += line.rtrim(' ').str() + "\n";
  return text;
}

std::string counted(size_t count, StringRef noun) {
  return format("{0} {1}{2}", count, noun, count == 1 ? "" : "s");
}

std::string formatBytes(int64_t bytes) { return runtime::describeBytes(bytes); }

} // namespace glassine
