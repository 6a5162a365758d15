#include "compile/ModelSource.h"

#include "import/SupportedOps.h"
#include "support/Digest.h"
#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/Progress.h"

#include "llvm/Support/FileSystem.h"

namespace glassine {

namespace fs = llvm::sys::fs;

ModelSource ModelSource::fromPath(StringRef path, const ModelRecordStore *store) {
  FileLedger::noteRead(path, FileLedger::modelRole);
  ModelSource source;
  try {
    source.held = mapFile(path);
  } catch (const Error &error) {
    throw ModelError(error.what());
  }
  source.path = makeAbsolute(path);
  source.folder = DataFolder::ofModel(path);
  std::ignore = fs::getUniqueID(path, source.inode);
  source.identify(path, store);
  return source;
}

ModelSource ModelSource::fromBytes(std::string bytes, StringRef dataFolder,
                                   const ModelRecordStore *store) {
  ModelSource source;
  if (!dataFolder.empty())
    source.folder = DataFolder(dataFolder);
  auto owner = std::make_shared<std::string>(std::move(bytes));
  source.held = {*owner, owner};
  source.identify("", store);
  return source;
}

static std::optional<std::string> digestOfFile(StringRef path, const ModelRecordStore *store) {
  return store ? store->digestOfUnchanged(path) : digestOfFile(path);
}

void ModelSource::identify(StringRef givenPath, const ModelRecordStore *store) {
  beginActivity("reading the model");
  Timings::Clock::time_point start = Timings::Clock::now();
  // A pipe gives no digest here, since it cannot be read a second time.
  std::optional<std::string> digest = digestOfFile(path, store);
  fileDigest = digest ? *digest : digestOf(held.bytes);
  std::string key = (Digest() << fileDigest << isText()).str();
  if (auto known = store ? store->findModel(key) : std::nullopt) {
    record = std::move(*known);
  } else {
    Model model = digest ? Model::load(givenPath) : parseHeld();
    record = {model.signature(), model.metadata()};
    record.needsCustomOps = glassine::needsCustomOps(model);
    for (StringRef file : model.externalFiles())
      record.externalFiles.push_back(file.drop_front(folder.path().size()).ltrim('/').str());
    if (store)
      store->storeModel(key, record);
  }
  noteFiles();
  wholeDigest = digestWithExternalData(store);
  uncountedTime = openingTime = Timings::Clock::now() - start;
}

bool ModelSource::isText() const { return StringRef(path).ends_with_insensitive(".onnxtxt"); }

Model ModelSource::parseHeld() const {
  return isText() ? Model::fromText(held.bytes) : Model::fromBytes(held.bytes.str(), folder);
}

std::string ModelSource::digestWithExternalData(const ModelRecordStore *store) const {
  Digest digest;
  digest << fileDigest << isText();
  // Import reports a file that is missing, if anything needs it.
  for (const std::string &file : record.externalFiles)
    digest << digestOfFile(folder.resolve(file), store).value_or("missing");
  return digest.str();
}

std::vector<std::string> ModelSource::files() const {
  std::vector<std::string> all{path};
  for (const std::string &file : record.externalFiles)
    all.push_back(folder.resolve(file));
  return all;
}

void ModelSource::noteFiles() const {
  for (const std::string &file : files())
    FileLedger::noteRead(file, FileLedger::modelRole);
}

void ModelSource::whileUnchanged(function_ref<void()> use) const {
  auto watches = llvm::map_to_vector(files(), watchForWrites);
  use();
  if (llvm::any_of(watches, [](const auto &hasChanged) { return hasChanged(); }))
    failAsChanged();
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
  failAsChanged();
}

void ModelSource::failAsChanged() const {
  fail<ModelError>("{0} or its external data has changed since it was opened, and it is needed "
                   "again\n  hint: make a new session",
                   path.empty() ? "the model" : format("'{0}'", path));
}

} // namespace glassine
