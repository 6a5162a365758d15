#include "tools/observe/Samples.h"

#include "formats/TensorFiles.h"
#include "support/Error.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace glassine {

namespace fs = llvm::sys::fs;
using llvm::sys::path::filename;

Samples oneSample(ArrayRef<NamedTensor> inputs) {
  return [sample = Sample{.inputs = inputs.vec()}](auto visit) { visit(sample); };
}

/// The folder's entries in order, without hidden ones such as macOS's "._run_0.npz".
static std::vector<std::string> entriesOf(StringRef folder, std::error_code &code) {
  std::vector<std::string> paths;
  for (fs::directory_iterator entry(folder, code), end; !code && entry != end;
       entry.increment(code))
    if (!filename(entry->path()).starts_with("."))
      paths.push_back(entry->path());
  llvm::sort(paths, [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  return paths;
}

std::vector<std::string> listSamples(StringRef folder) {
  auto isSample = [](StringRef path) { return path.ends_with_insensitive(".npz"); };
  std::error_code code;
  std::vector<std::string> entries = entriesOf(folder, code), samples;
  if (code)
    fail<InputError>("cannot read the samples in '{0}': {1}", folder, code.message());
  llvm::copy_if(entries, std::back_inserter(samples), isSample);
  if (!samples.empty())
    return samples;
  for (const std::string &inner : entries)
    if (llvm::any_of(entriesOf(inner, code), isSample))
      fail<InputError>("'{0}' has no .npz files\n  hint: did you mean '{1}'?", folder,
                       llvm::sys::path::remove_leading_dotslash(inner));
  fail<InputError>("'{0}' has no .npz files\n"
                   "  hint: 'glassine exec --record' saves one for each run of a program",
                   folder);
}

std::vector<NamedTensor> readSample(StringRef path, const Signature &signature) {
  WantedTypes wanted;
  for (const auto *inputs : {&signature.inputs, &signature.overridable})
    for (const Declaration &input : *inputs)
      wanted[input.name] = typePathOf(input);
  std::vector<NamedTensor> arrays = readWantedOfNpz(path, wanted);
  if (arrays.empty() && signature.inputs.size() == 1) {
    // NumPy's name for an array that was saved without one.
    const Declaration &only = signature.inputs.front();
    for (const NamedTensor &array : readWantedOfNpz(path, {{"arr_0", typePathOf(only)}}))
      arrays.push_back({only.name, array.tensor});
  }
  return arrays;
}

Samples samplesIn(StringRef folder, const Signature &signature) {
  return [paths = listSamples(folder), signature](auto visit) {
    for (const std::string &path : paths)
      visit(Sample{filename(path).str(), readSample(path, signature), path});
  };
}

void blamingPlace(StringRef place, function_ref<void()> work) try {
  work();
} catch (const InputError &error) {
  fail<InputError>("in {0}: {1}", place, error.what());
} catch (const RunError &error) {
  fail<RunError>("in {0}: {1}", place, error.what());
}

void blamingSample(const Sample &sample, function_ref<void()> work) {
  sample.name.empty() ? work() : blamingPlace(format("sample '{0}'", sample.name), work);
}

} // namespace glassine
