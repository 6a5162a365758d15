#pragma once

#include "support/LLVM.h"

#include <string>

namespace glassine {

/// The folder for this user's cache. Each user has a subfolder, since several may share the root.
/// Throws `FileError` if the environment names none.
std::string userCacheFolder();

/// Makes the folder if need be. Throws `FileError` if other users can write in it, since Glassine
/// loads code from there.
void makePrivateFolder(StringRef folder);

} // namespace glassine
