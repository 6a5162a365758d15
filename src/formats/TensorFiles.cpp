#include "formats/TensorFiles.h"

#include "formats/Json.h"
#include "formats/Npy.h"
#include "formats/Proto.h"
#include "formats/Zip.h"
#include "support/Error.h"
#include "support/Files.h"
#include "support/OtherFiles.h"
#include "support/TemporaryFolder.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

/// Returns `parse` of the file's contents, adding the path to any error.
template <typename Parse>
static auto parseFile(StringRef path, Parse parse) {
  MappedFile file;
  try {
    file = mapFile(path);
    if (file.bytes.empty())
      fail<Error>("the file is empty");
    if (isLfsPointer(file.bytes))
      fail<Error>("it is a Git LFS pointer\n  hint: fetch the real file with git lfs pull");
    if (isPickle(file.bytes))
      fail<Error>("it is a Python pickle, which could run any code\n  hint: use np.save");
    return parse(file.bytes);
  } catch (const Error &error) {
    // `mapFile` names the path itself.
    if (!file.owner)
      throw InputError(error.what());
    fail<InputError>("cannot read '{0}': {1}", path, error.what());
  }
}

static bool isZip(StringRef bytes) {
  return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6");
}

/// An array for which `wantedFor` gives no type is left out unread.
static std::vector<NamedTensor> parseNpz(StringRef bytes,
                                         function_ref<std::optional<DType>(StringRef)> wantedFor) {
  if (!isZip(bytes))
    fail<Error>(bytes.starts_with(npyMagic) ? "it is one unnamed array (.npy), not an .npz archive"
                                            : "it is not an .npz archive");
  std::vector<NamedTensor> tensors;
  llvm::StringSet<> names;
  readZip(bytes, [&](StringRef name, const Tensor &contents) {
    if (name.ends_with("/data.pkl"))
      fail<Error>("it was written by torch.save\n  hint: use np.save(path, tensor.numpy())");
    name.consume_back(".npy");
    if (!names.insert(name).second)
      fail<Error>("it has two arrays named '{0}'", name);
    std::optional<DType> wanted = wantedFor(name);
    if (!wanted)
      return;
    try {
      tensors.push_back(
          {name.str(), parseNpy(contents.bytes(), *wanted, std::make_shared<Tensor>(contents))});
    } catch (const Error &error) {
      fail<Error>("array '{0}': {1}", name, error.what());
    }
  });
  return tensors;
}

NamedTensor readTensorFile(StringRef path, TypePath wanted) {
  return parseFile(path, [&](StringRef bytes) -> NamedTensor {
    if (isZip(bytes)) {
      std::vector<NamedTensor> tensors = parseNpz(bytes, [&](StringRef) { return wanted.back(); });
      if (tensors.size() != 1)
        fail<Error>("it is an archive of {0} arrays, where one is wanted", tensors.size());
      return tensors[0];
    }
    if (bytes.starts_with(npyMagic) || path.ends_with_insensitive(".npy"))
      return {"", parseNpy(bytes, wanted.back())};
    if (path.ends_with_insensitive(".pb"))
      return parseProto(bytes, wanted.front());
    if (path.ends_with_insensitive(".json"))
      return {"", parseJsonTensor(bytes, wanted)};
    fail<Error>("it is not a tensor file: .npy, .npz, .pb or .json");
  });
}

/// Undoes `withoutLists` for one value, and takes its arrays out of `arrays`. Null if there are
/// none.
static Tensor takeList(llvm::StringMap<Tensor> &arrays, const std::string &name, TypePath wanted) {
  auto take = [&](const std::string &key) {
    Tensor tensor = arrays.lookup(key);
    arrays.erase(key);
    return tensor;
  };
  if (!isList(wanted.front()))
    return take(name);
  std::vector<Tensor> items;
  while (Tensor item = takeList(arrays, format("{0}.{1}", name, items.size()), wanted.drop_front()))
    items.push_back(item);
  if (items.empty() && (!arrays.contains(name) || arrays.lookup(name).size() != 0 || !take(name)))
    return {};
  return Tensor::ofItems(wanted.front(), items);
}

static std::vector<NamedTensor> readArrays(StringRef path, const WantedTypes &wanted,
                                           function_ref<bool(StringRef)> isRead) {
  auto wantedFor = [&](StringRef name) -> std::optional<DType> {
    if (!isRead(name))
      return std::nullopt;
    auto found = wanted.find(name.str());
    return found == wanted.end() ? DType::F32 : found->second.back();
  };
  std::vector<NamedTensor> tensors =
      parseFile(path, [&](StringRef bytes) { return parseNpz(bytes, wantedFor); });
  llvm::StringMap<Tensor> arrays;
  for (const auto &[name, tensor] : tensors)
    arrays[name] = tensor;
  std::vector<NamedTensor> lists;
  for (const auto &[name, type] : wanted)
    if (Tensor list = isList(type.front()) ? takeList(arrays, name, type) : Tensor())
      lists.push_back({name, list});
  std::erase_if(tensors, [&](const NamedTensor &named) { return !arrays.contains(named.name); });
  llvm::append_range(tensors, lists);
  return tensors;
}

std::vector<NamedTensor> readNpz(StringRef path, const WantedTypes &wanted) {
  return readArrays(path, wanted, [](StringRef) { return true; });
}

std::vector<NamedTensor> readWantedOfNpz(StringRef path, const WantedTypes &wanted) {
  std::vector<NamedTensor> values = readArrays(path, wanted, [&](StringRef name) {
    return llvm::any_of(wanted, [&](const auto &value) {
      return name == value.first ||
             (isList(value.second.front()) && name.starts_with(value.first + "."));
    });
  });
  std::erase_if(values, [&](const NamedTensor &value) { return !wanted.contains(value.name); });
  return values;
}

std::optional<std::vector<NamedTensor>> readJsonObject(StringRef path, const WantedTypes &wanted,
                                                       StringRef only) {
  return parseFile(path, [&](StringRef bytes) { return parseJsonObject(bytes, wanted, only); });
}

std::vector<NamedTensor> withoutLists(ArrayRef<NamedTensor> values) {
  std::vector<NamedTensor> tensors;
  for (const auto &[name, value] : values) {
    if (!isList(value.dtype())) {
      tensors.push_back({name, value});
      continue;
    }
    std::vector<Tensor> items = value.items();
    if (items.empty())
      tensors.push_back({name, Tensor(DType::F32, {0})});
    for (auto [position, item] : llvm::enumerate(items))
      llvm::append_range(tensors, withoutLists({{format("{0}.{1}", name, position), item}}));
  }
  return tensors;
}

void writeTensorFile(StringRef path, const NamedTensor &named) {
  writeFile(path, [&](llvm::raw_ostream &stream) {
    if (path.ends_with_insensitive(".pb")) {
      stream << serializeProto(named);
      return;
    }
    auto [header, elements] = toNpy(named.tensor);
    stream << header << elements.bytes();
  });
}

void writeNpz(StringRef path, ArrayRef<NamedTensor> tensors) {
  std::vector<Tensor> held;
  writeZip(path, [&] {
    std::vector<ZipMember> members;
    for (const auto &[name, tensor] : withoutLists(tensors)) {
      auto [header, elements] = toNpy(tensor);
      members.push_back({name + ".npy", header, held.emplace_back(elements).bytes()});
    }
    return members;
  });
}

/// A folder on the file's own disk, since the system's temporary folder may be in memory.
static TemporaryFolder folderBeside(StringRef path) {
  if (isSpecialFile(path))
    return {};
  llvm::SmallString<128> target;
  if (llvm::sys::fs::real_path(path, target))
    target = path;
  StringRef parent = llvm::sys::path::parent_path(target);
  return TemporaryFolder(parent.empty() ? "." : parent);
}

// libzip reads no member until it knows them all.
void streamNpz(StringRef path, function_ref<void(TensorSink)> produce) {
  MappedFile spool;
  writeZip(path, [&] {
    TemporaryFolder folder = folderBeside(path);
    std::vector<ZipMember> members;
    std::vector<uint64_t> offsets{0};
    writeFile(folder.file("tensors"), [&](llvm::raw_ostream &stream) {
      produce([&](const NamedTensor &value) {
        for (const auto &[name, tensor] : withoutLists(value)) {
          auto [header, elements] = toNpy(tensor);
          members.push_back({name + ".npy", header});
          offsets.push_back((stream << elements.bytes()).tell());
        }
      });
    });
    spool = mapFile(folder.file("tensors"));
    for (auto [index, member] : llvm::enumerate(members))
      member.tail = spool.bytes.slice(offsets[index], offsets[index + 1]);
    return members;
  });
}

} // namespace glassine
