#include "support/Printable.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

namespace glassine {

std::string printable(StringRef name) {
  std::string text;
  for (const llvm::UTF8 *next = name.bytes_begin(); next != name.bytes_end();) {
    const llvm::UTF8 *start = next;
    llvm::UTF32 code = 0;
    if (llvm::convertUTF8Sequence(&next, name.bytes_end(), &code, llvm::strictConversion) !=
        llvm::conversionOK) {
      text += format("\\x{0:x-2}", *start);
      next = start + 1;
    } else if (llvm::sys::unicode::isPrintable(static_cast<int>(code))) {
      text.append(start, next);
    } else {
      text += format(code < 0x80 ? "\\x{0:x-2}" : "\\u{{{0:x-}}", code);
    }
  }
  return text;
}

std::string printableLines(StringRef text) {
  SmallVector<StringRef> lines;
  text.split(lines, '\n');
  return llvm::join(llvm::map_range(lines, printable), "\n");
}

} // namespace glassine
