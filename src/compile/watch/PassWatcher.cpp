#include "compile/watch/PassWatcher.h"

#include "compile/Pipeline.h"
#include "compile/watch/Elision.h"
#include "support/Error.h"
#include "support/Files.h"
#include "support/Printable.h"

#include "mlir/IR/SymbolTable.h"

namespace glassine {

void checkPassOptions(const Options &options) {
  const WatchOptions &watch = options.watch;
  for (const std::string &name : options.code.disabledRewrites)
    rewriteNamed(name);
  for (const auto &regex : {watch.printBefore, watch.printAfter, watch.dumpPass})
    NamePattern::ofPasses(regex);
  for (const auto &regex : {watch.dumpFunction, watch.remarks})
    std::ignore = NamePattern(regex);
  if (watch.dumpFolder.empty() &&
      (watch.dumpPass || (watch.dumpFunction && !watch.printsFunctions)))
    throw Error("there are no dumps to filter\n  hint: name a folder for them with --dump-dir");
}

PassWatcher::PassWatcher(const WatchOptions &options, const Reporter &reporter, Dumps &dumps,
                         const DumpRecord &record)
    : options(options), reporter(reporter), dumps(dumps), record(record),
      printBefore(options.printBefore), printAfter(options.printAfter), dumpPass(options.dumpPass),
      dumpFunction(options.dumpFunction) {}

PassWatcher::Snapshot PassWatcher::snapshotOf(mlir::ModuleOp module) const {
  mlir::OwningOpRef<mlir::ModuleOp> copy = elideConstants(module, options.elideLargerThan);
  Snapshot snapshot{printOp(*copy)};
  if (options.printsFunctions || dumpFunction) {
    for (Operation &op : copy->getOps()) {
      auto name = op.getAttrOfType<mlir::StringAttr>(mlir::SymbolTable::getSymbolAttrName());
      if (name && (!dumpFunction || dumpFunction.matches(name.getValue())))
        snapshot.functions.emplace_back(name.str(), printOp(&op));
    }
  }
  return snapshot;
}

bool PassWatcher::isDumped(StringRef pass) const {
  return !dumpFolder.empty() && (!dumpPass || dumpPass.matches(pass));
}

void PassWatcher::addFile(StringRef name, StringRef contents) {
  writeFile(format("{0}/{1:D4}-{2}", dumpFolder, fileCount++, name), contents);
}

void PassWatcher::show(StringRef moment, StringRef pass, const Snapshot &snapshot) {
  if (!options.printsFunctions)
    return reporter.show(format("// ----- IR {0} {1} -----\n{2}", moment, pass, snapshot.whole));
  for (const auto &[name, text] : snapshot.functions)
    reporter.show(
        format("// ----- IR {0} {1} (@{2}) -----\n{3}", moment, pass, printable(name), text));
}

void PassWatcher::dump(StringRef name, mlir::ModuleOp module, const Snapshot &snapshot) {
  if (!dumpFunction)
    return addFile(name.str() + ".mlir", dumps.print(module, record, &*side));
  for (const auto &[function, text] : snapshot.functions)
    addFile(format("{0}-{1}.mlir", name, fileNamePart(function)), text);
}

void PassWatcher::start(mlir::ModuleOp module) {
  if (options.dumpFolder.empty())
    return;
  StringRef model = record.library.model.graphName;
  dumpFolder = makeNewFolder(options.dumpFolder, model.empty() ? "model" : fileNamePart(model));
  side.emplace(dumpFolder + "/constants.bin");
  addFile("initial.mlir", dumps.print(module, record, &*side));
  reporter.note(format("dumping to '{0}'", dumpFolder));
}

void PassWatcher::before(StringRef pass, mlir::ModuleOp module) {
  if (!printBefore.matches(pass) && !printAfter.matches(pass) && !isDumped(pass))
    return;
  previous = snapshotOf(module);
  hasMatchedFunction |= !previous.functions.empty();
  if (printBefore.matches(pass))
    show("before", pass, previous);
  if (isDumped(pass))
    dump("before-" + pass.str(), module, previous);
}

void PassWatcher::after(StringRef pass, mlir::ModuleOp module) {
  Snapshot old = std::exchange(previous, {});
  if (!printAfter.matches(pass) && !isDumped(pass))
    return;
  // The text shows a change even in elided constants, since their sources are named by their
  // hashes.
  Snapshot now = snapshotOf(module);
  hasMatchedFunction |= !now.functions.empty();
  if (now.whole == old.whole)
    return;
  std::set unchanged(old.functions.begin(), old.functions.end());
  std::erase_if(now.functions, [&](const auto &function) { return unchanged.contains(function); });
  if (printAfter.matches(pass))
    show("after", pass, now);
  if (isDumped(pass))
    dump("after-" + pass.str(), module, now);
}

void PassWatcher::finish() const {
  if (dumpFunction && !hasMatchedFunction)
    reporter.warn(format("the regex '{0}' matches no function around the chosen passes\n"
                         "  hint: the graph is 'main', and kernels have names like 'k0_Conv_stem'",
                         *options.dumpFunction));
}

} // namespace glassine
