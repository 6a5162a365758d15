#pragma once

#include "session/Session.h"

/// The files of `exec --record`. They hold users' data, so only their owner may read them. All
/// functions throw `Error` if they cannot write.
namespace glassine {

/// Makes the folder of all the recordings, unless it exists, and returns its absolute path.
std::string prepareRecordings(StringRef folder);

/// Makes a new folder in `parent`, called `name` if that is free, and copies the session's model
/// and external data there. Returns the folder's path.
std::string startRecording(StringRef parent, StringRef name, const Session &session);

/// Writes one run's inputs, and returns the file's path.
std::string recordRun(StringRef folder, int64_t number, ArrayRef<NamedTensor> inputs);

/// About the size of the file that `recordRun` would write.
int64_t recordedSize(ArrayRef<NamedTensor> inputs);

} // namespace glassine
