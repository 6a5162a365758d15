#include "support/Suggest.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

constexpr size_t maxListed = 8;

std::string quoteAll(ArrayRef<StringRef> names) {
  std::string text = "'" + llvm::join(names.take_front(maxListed), "', '") + "'";
  return names.size() > maxListed ? format("{0} and {1} more", text, names.size() - maxListed)
                                  : text;
}

std::string describeUnknownName(StringRef kind, StringRef name, ArrayRef<StringRef> known) {
  std::string message = format("the model has no {0} '{1}'", kind, name);
  if (known.empty())
    return message + ", nor any other";

  SmallVector<std::pair<unsigned, StringRef>> ranked;
  for (StringRef candidate : known)
    ranked.emplace_back(name.edit_distance_insensitive(candidate), candidate);
  llvm::stable_sort(ranked, llvm::less_first());
  auto [distance, nearest] = ranked.front();
  if (2 * distance <= std::max(name.size(), nearest.size()))
    message += format("; did you mean '{0}'?", nearest);
  return format("{0}\n  it has {1}", message,
                quoteAll(llvm::to_vector(llvm::make_second_range(ranked))));
}

} // namespace glassine
