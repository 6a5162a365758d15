#include "compile/watch/Dump.h"

#include "compile/Pipeline.h"
#include "compile/watch/Elision.h"
#include "support/Digest.h"
#include "support/Error.h"
#include "support/FileLedger.h"

#include "mlir/IR/Builders.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace fs = llvm::sys::fs;
using mlir::StringAttr;

/// The last line of a dump has the digest of the rest, unless it came from edited IR.
constexpr StringRef sealPrefix = "// unedited: ";

namespace {
struct Sources {
  explicit Sources(mlir::ModuleOp module) {
    mlir::AttrTypeWalker walker;
    walker.addWalk([&](StoredAttr stored) {
      StringRef source = stored.getSource();
      (ConstantStore::isComputed(source) ? computed : files).insert(source.str());
    });
    module.walk([&](Operation *op) { walker.walk(op->getAttrDictionary()); });
  }

  std::set<std::string> files, computed;
};
} // namespace

//===--- Writing ----------------------------------------------------------------------------===//

static void attach(const DumpRecord &record, mlir::ModuleOp module) {
  mlir::Builder builder(module.getContext());
  auto setText = [&](StringRef name, StringRef text) {
    if (!text.empty())
      module->setAttr(name, builder.getStringAttr(text));
  };
  auto setList = [&](StringRef name, const auto &list) {
    if (!list.empty())
      module->setAttr(name, builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(list)));
  };
  setText("gl.stage",
          nameOf(record.lastPass.empty() ? Stage::Graph : passNamed(record.lastPass).stage));
  setText("gl.after", record.lastPass);
  setText("gl.target", record.library.target);
  setText("gl.cpu", record.library.cpu);
  setText("gl.cpu_changes", record.cpuChanges);
  setText("gl.level", record.library.optimized ? "2" : "0");
  setList("gl.disabled_rewrites", record.disabledRewrites);
  setText("gl.fold_growth_limit", std::to_string(record.foldGrowthLimit));
  setText("gl.metadata", encode(record.library));
  setList("gl.replay", record.replay);
}

std::string Dumps::print(mlir::ModuleOp module, const DumpRecord &record, SideFile *side) {
  mlir::OwningOpRef<mlir::ModuleOp> copy = elideConstants(module, elideLargerThan);
  mlir::Builder builder(module.getContext());
  attach(record, *copy);

  Sources sources(*copy);
  mlir::NamedAttrList files;
  for (const std::string &file : sources.files) {
    auto [digest, isNew] = digests.try_emplace(file);
    if (isNew)
      digest->second = digestOfFile(file);
    if (digest->second)
      files.append(file, builder.getStringAttr(*digest->second));
  }
  if (!files.empty())
    (*copy)->setAttr("gl.sources", files.getDictionary(module.getContext()));

  StringRef sideName;
  if (side && !isIncomplete) {
    side->save(sources.computed, storeOf(module.getContext()));
    sideName = llvm::sys::path::filename(side->path);
  } else if (readSide && readSide->holds(sources.computed)) {
    sideName = readSide->path;
  }
  if (!sideName.empty() && !sources.computed.empty())
    (*copy)->setAttr("gl.constants", builder.getStringAttr(sideName));

  std::string text = printOp(*copy);
  return record.isEdited ? text : format("{0}{1}{2}\n", text, sealPrefix, digestOf(text));
}

//===--- Reading ----------------------------------------------------------------------------===//

/// Null if the module has none of that name.
template <typename Kind>
static Kind take(mlir::ModuleOp module, StringRef name) {
  Attribute attribute = module->removeAttr(name);
  if (attribute && !isa<Kind>(attribute))
    fail<ModelError>("its attribute '{0}' is of the wrong kind", name);
  return llvm::cast_if_present<Kind>(attribute);
}

static std::vector<std::string> takeList(mlir::ModuleOp module, StringRef name) {
  std::vector<std::string> texts;
  if (auto list = take<mlir::ArrayAttr>(module, name)) {
    for (Attribute element : list) {
      if (!isa<StringAttr>(element))
        fail<ModelError>("its attribute '{0}' must list strings", name);
      texts.push_back(cast<StringAttr>(element).str());
    }
  }
  return texts;
}

static void detach(mlir::ModuleOp module, DumpRecord &record) {
  auto text = [&](StringRef name) { return take<StringAttr>(module, name); };
  if (StringAttr metadata = text("gl.metadata")) {
    std::optional<LibraryRecord> library = decode<LibraryRecord>(metadata.getValue());
    if (!library)
      throw ModelError("its attribute 'gl.metadata' is damaged");
    record.library = std::move(*library);
  }
  // The stage is recorded only for people: resuming goes by the last pass.
  text("gl.stage");
  if (StringAttr pass = text("gl.after"))
    record.lastPass = passNamed(pass.getValue()).name;
  if (StringAttr target = text("gl.target"))
    record.library.target = target.str();
  StringAttr changes = text("gl.cpu_changes");
  if (StringAttr cpu = text("gl.cpu")) {
    record.library.cpu = cpu.str();
    record.cpuChanges = changes ? changes.str() : "";
  }
  if (StringAttr level = text("gl.level"))
    record.library.optimized = levelOptimizes(level.getValue());
  if (StringAttr limit = text("gl.fold_growth_limit"))
    record.foldGrowthLimit = parseSize(limit.getValue());
  for (const std::string &name : takeList(module, "gl.disabled_rewrites"))
    record.disabledRewrites.insert(name);
  record.replay = takeList(module, "gl.replay");
}

void Dumps::read(mlir::ModuleOp module, StringRef text, StringRef path, DumpRecord &record) {
  auto [body, seal] = text.rsplit(sealPrefix);
  record.isEdited = seal.rtrim() != digestOf(body);
  detach(module, record);

  Sources sources(module);
  auto recorded = take<mlir::DictionaryAttr>(module, "gl.sources");
  for (const std::string &file : sources.files) {
    FileLedger::noteRead(file, FileLedger::modelRole);
    const std::optional<std::string> &digest = digests[file] = digestOfFile(file);
    auto expected = recorded ? recorded.getAs<StringAttr>(file) : nullptr;
    if (expected && digest != expected.str())
      fail<ModelError>("'{0}', which holds its constants, {1}", file,
                       digest ? "has changed since the dump was written" : "is missing");
  }

  auto sideName = take<StringAttr>(module, "gl.constants");
  isIncomplete = !sideName && !sources.computed.empty();
  if (sideName && !sources.computed.empty()) {
    llvm::SmallString<256> side(sideName.getValue());
    StringRef folder = llvm::sys::path::parent_path(path);
    if (!folder.empty() && fs::is_regular_file(path) && path != "/dev/stdin") {
      fs::make_absolute(folder, side);
      std::ignore = fs::make_absolute(side);
    }
    readSide.emplace(side.str().str()).load(sources.computed, storeOf(module.getContext()));
  }
  restoreConstants(module);
}

//===--- Names ------------------------------------------------------------------------------===//

std::string fileNamePart(StringRef name) {
  constexpr size_t maxLength = 100;
  std::string part = name.take_front(maxLength).str();
  std::ranges::replace_if(part, [](char c) { return !llvm::isAlnum(c); }, '_');
  return part;
}

std::string makeNewFolder(StringRef parent, StringRef stem) {
  std::error_code code = fs::create_directories(parent);
  for (int number = 1; !code || code == std::errc::file_exists; ++number) {
    std::string folder = format("{0}/{1}-{2:D3}", parent.rtrim('/'), stem, number);
    code = fs::create_directory(folder, /*IgnoreExisting=*/false);
    if (!code)
      return folder;
  }
  fail<Error>("cannot write in '{0}': {1}", parent, code.message());
}

} // namespace glassine
