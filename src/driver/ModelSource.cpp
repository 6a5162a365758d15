#include "driver/ModelSource.h"

#include "tensor/Error.h"
#include "tensor/Progress.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace fs = llvm::sys::fs;

ModelSource ModelSource::fromPath(StringRef path, const Cache &cache) {
  ModelSource source;
  try {
    source.held = mapFile(path);
  } catch (const Error &error) {
    throw ModelError(error.what());
  }
  llvm::SmallString<256> absolute(path);
  std::ignore = fs::make_absolute(absolute);
  llvm::sys::path::remove_dots(absolute);
  source.path = absolute.str();
  std::ignore = fs::getUniqueID(path, source.inode);
  source.identify(path, cache);
  return source;
}

ModelSource ModelSource::fromBytes(std::string bytes, const Cache &cache) {
  ModelSource source;
  auto owner = std::make_shared<std::string>(std::move(bytes));
  source.held = {*owner, owner};
  source.identify("", cache);
  return source;
}

void ModelSource::identify(StringRef givenPath, const Cache &cache) {
  beginActivity("reading the model");
  Timings::Clock::time_point start = Timings::Clock::now();
  // A pipe has none, and cannot be read again.
  std::optional<std::string> digest = digestOfFile(path);
  fileDigest = digest ? *digest : digestOf(held.bytes);
  std::string key = (Cache::keyFor("model") << fileDigest << isText() << path.empty()).str();
  if (auto known = decode<ModelRecord>(cache.findRecord(key).value_or(""))) {
    record = std::move(*known);
  } else {
    Model model = digest ? Model::load(givenPath) : parseHeld();
    record = {model.signature(), model.metadata()};
    for (StringRef file : model.externalFiles())
      record.externalFiles.push_back(file.drop_front(folder().size()).ltrim('/').str());
    try {
      cache.storeRecord(key, encode(record));
    } catch (const Error &) {
      // The compilation that follows will fail to store its result too, and warn.
    }
  }
  wholeDigest = digestWithExternalData();
  uncountedTime = openingTime = Timings::Clock::now() - start;
}

bool ModelSource::isText() const { return StringRef(path).ends_with_insensitive(".onnxtxt"); }

std::string ModelSource::folder() const { return llvm::sys::path::parent_path(path).str(); }

Model ModelSource::parseHeld() const {
  return isText() ? Model::fromText(held.bytes) : Model::fromBytes(held.bytes.str(), folder());
}

std::string ModelSource::digestWithExternalData() const {
  Digest digest;
  digest << fileDigest << isText();
  // Import reports a file that is missing, if anything needs it.
  for (const std::string &file : record.externalFiles)
    digest << digestOfFile(folder() + "/" + file).value_or("missing");
  return digest.str();
}

void ModelSource::refuseToOverwrite(StringRef file) const {
  if (fs::equivalent(file, path) || llvm::any_of(record.externalFiles, [&](StringRef name) {
        return fs::equivalent(file, folder() + "/" + name);
      }))
    fail<Error>("cannot write '{0}': it is part of the model", file);
}

Model ModelSource::load() const {
  if (digestWithExternalData() == wholeDigest) {
    if (digestOfFile(path) == fileDigest)
      return Model::load(path);
    // Reading a mapping past the end of its file would be a fatal signal.
    fs::file_status now;
    bool hasShrunk = !fs::status(path, now) && fs::is_regular_file(now) &&
                     now.getUniqueID() == inode && now.getSize() < held.bytes.size();
    if (!hasShrunk && digestOf(held.bytes) == fileDigest)
      return parseHeld();
  }
  fail<ModelError>("'{0}' or its external data has changed since it was opened, and these inputs "
                   "need it compiled again\n  hint: make a new session",
                   path);
}

} // namespace glassine
