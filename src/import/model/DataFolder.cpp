#include "import/model/DataFolder.h"

#include "support/Error.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace paths = llvm::sys::path;

std::string makeAbsolute(StringRef path) {
  llvm::SmallString<256> absolute(path);
  if (std::error_code error = llvm::sys::fs::make_absolute(absolute))
    fail<ModelError>("cannot locate '{0}': {1}", path, error.message());
  paths::remove_dots(absolute);
  return absolute.str().str();
}

/// Absent if there is no such file.
static std::optional<std::string> withoutLinks(StringRef path) {
  llvm::SmallString<256> real;
  return llvm::sys::fs::real_path(path, real) ? std::nullopt : std::optional(real.str().str());
}

DataFolder::DataFolder(StringRef given) : folder(makeAbsolute(given)) {
  if (std::optional<std::string> real = withoutLinks(folder))
    roots.push_back(*real);
}

DataFolder DataFolder::ofModel(StringRef path) {
  DataFolder result(paths::parent_path(makeAbsolute(path)));
  // A model read from /dev/stdin must not get access to files under /dev, such as /dev/shm.
  if (result.folder == "/dev")
    return {};
  if (std::optional<std::string> target = withoutLinks(path))
    result.roots.push_back(paths::parent_path(*target).str());
  return result;
}

std::string DataFolder::resolve(StringRef location) const {
  if (location.empty() || location.contains('\0'))
    throw ModelError("a tensor has external data, but no valid location");
  if (paths::is_absolute(location) || paths::is_absolute(location, paths::Style::windows) ||
      llvm::is_contained(llvm::make_range(paths::begin(location), paths::end(location)), ".."))
    fail<ModelError>("the external data '{0}' is outside the model's folder", location);
  if (folder.empty())
    fail<ModelError>("the external data '{0}' cannot be found for a model in memory\n"
                     "  hint: load the model by its path, or pass external_data_folder",
                     location);
  std::string path = makeAbsolute(folder + "/" + location.str());
  std::optional<std::string> target = withoutLinks(path);
  if (target && llvm::none_of(roots, [&](StringRef root) {
        return StringRef(*target).starts_with((root.rtrim('/') + "/").str());
      }))
    fail<ModelError>("the external data '{0}' is a link to '{1}', outside the model's folder\n"
                     "  hint: if you trust the model, copy that file in place of the link",
                     location, *target);
  return path;
}

} // namespace glassine
