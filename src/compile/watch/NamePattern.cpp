#include "compile/watch/NamePattern.h"

#include "compile/Pipeline.h"
#include "support/Error.h"

namespace glassine {

NamePattern::NamePattern(const std::optional<std::string> &text) {
  if (!text)
    return;
  // The text is checked before it is wrapped in parentheses, which could balance a stray pair.
  if (std::string why; !llvm::Regex(*text).isValid(why))
    fail<Error>("'{0}' is not a valid regex: {1}", *text, why);
  regex.emplace("^(" + *text + ")$");
}

NamePattern NamePattern::ofPasses(const std::optional<std::string> &text) {
  auto names = llvm::map_to_vector(pipeline(), [](const PipelinePass &pass) { return pass.name; });
  try {
    NamePattern pattern(text);
    if (text && llvm::none_of(names, [&](StringRef name) { return pattern.matches(name); }))
      fail<Error>("the regex '{0}' matches no pass's whole name", *text);
    return pattern;
  } catch (const Error &error) {
    fail<Error>("{0}\n  the passes are: {1}", error.what(), llvm::iterator_range(names));
  }
}

} // namespace glassine
