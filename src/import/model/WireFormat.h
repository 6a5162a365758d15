#pragma once

#include "support/LLVM.h"

#include <optional>
#include <string>

namespace glassine {

/// The keys, among a tensor's `external_data`, that place its `raw_data` in the model's own file.
constexpr StringRef embeddedOffsetKey = "glassine.offset", embeddedLengthKey = "glassine.length";

/// A serialised ModelProto with those keys in place of all but the smallest `raw_data`, which
/// protobuf would otherwise copy. Absent if the bytes are not well formed.
std::optional<std::string> withoutRawData(StringRef model);

} // namespace glassine
