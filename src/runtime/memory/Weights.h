#pragma once

#include "runtime/memory/Memory.h"

#include <cstdint>
#include <string>
#include <string_view>

/// The weights file: a header, then the payload. docs/c-api.md gives the format.
namespace glassine::runtime {

/// A page, so that the payload is mapped as aligned as it was laid out.
constexpr size_t weightsHeaderBytes = 4096;

/// The bytes that precede the payload. `identity` is `Program::weightsId`.
std::string weightsHeader(std::string_view identity, uint64_t payloadBytes);

/// Whether the bytes start as a weights file of any version does.
bool isWeightsFile(std::string_view bytes);

/// Where a library looks for its weights: "dir/libm.weights" for "dir/libm.so" or "dir/libm.so.1".
std::string weightsPathFor(std::string_view libraryPath);

/// Maps a whole weights file, header included, having checked that it is complete and has the
/// identity. Throws `Failure`.
Mapping mapWeights(const std::string &path, std::string_view identity);

} // namespace glassine::runtime
