#pragma once

#include "tensor/NamedTensor.h"

#include <vector>

namespace glassine {

/// Reads a file of one value: NumPy's formats whatever the file is called, and .pb and .json by
/// their extensions. The name is empty unless the format has one. The type may differ from
/// `wanted`: see `convertInput`. Throws `InputError` with the path and the cause.
NamedTensor readTensorFile(StringRef path, TypePath wanted);

/// The arrays of an .npz file in order, and then the wanted lists that some make up. Throws as
/// `readTensorFile` does.
std::vector<NamedTensor> readNpz(StringRef path, const WantedTypes &wanted = {});

/// The same, for the wanted values alone. The file's other arrays may be of any type.
std::vector<NamedTensor> readWantedOfNpz(StringRef path, const WantedTypes &wanted);

/// The values of a .json file, as `parseJsonObject` reads them. Throws as `readTensorFile` does.
std::optional<std::vector<NamedTensor>> readJsonObject(StringRef path, const WantedTypes &wanted,
                                                       StringRef only);

/// NumPy's files hold only arrays. So the items of a list "x" become "x.0", "x.1" and so on, where
/// a map's are its keys and its values, and an empty list becomes an empty array.
std::vector<NamedTensor> withoutLists(ArrayRef<NamedTensor> values);

/// Writes a tensor as .pb if the path has that extension, and otherwise as .npy. Throws as
/// `writeFile` does.
void writeTensorFile(StringRef path, const NamedTensor &named);

/// The names must differ. Throws as `writeFile` does.
void writeNpz(StringRef path, ArrayRef<NamedTensor> tensors);

using TensorSink = function_ref<void(const NamedTensor &named)>;
/// As `writeNpz`, for the tensors that `produce` passes to its argument. They wait in a temporary
/// file beside `path`, and not in memory.
void streamNpz(StringRef path, function_ref<void(TensorSink)> produce);

} // namespace glassine
