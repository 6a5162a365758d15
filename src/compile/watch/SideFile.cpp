#include "compile/watch/SideFile.h"

#include "support/Error.h"
#include "support/FileLedger.h"
#include "support/Files.h"

#include "llvm/Support/FileSystem.h"

// Each entry is a line "SOURCE BYTES" and then those bytes. A source's name is its contents' hash.
namespace glassine {

void SideFile::save(const std::set<std::string> &sources, ConstantStore &store) {
  if (holds(sources))
    return;
  auto write = [&](llvm::raw_pwrite_stream &file) {
    for (const std::string &source : sources) {
      if (StringRef bytes = store.bytes(source); held.insert(source).second)
        file << source << ' ' << bytes.size() << '\n' << bytes;
    }
  };
  if (held.empty())
    return writeFile(path, write);
  std::error_code code;
  llvm::raw_fd_ostream file(path, code, llvm::sys::fs::OF_Append);
  if (!code) {
    write(file);
    file.close();
    code = file.error();
    file.clear_error();
  }
  if (code)
    fail<Error>("cannot write '{0}': {1}", path, code.message());
}

void SideFile::load(const std::set<std::string> &sources, ConstantStore &store) {
  if (!llvm::sys::fs::is_regular_file(path))
    fail<ModelError>("its constants' file '{0}' is missing\n  hint: it belongs beside the dump",
                     path);
  FileLedger::noteRead(path, FileLedger::modelRole);
  auto [rest, owner] = mapFile(path);
  while (!holds(sources)) {
    auto [header, after] = rest.split('\n');
    auto [source, count] = header.split(' ');
    size_t size = 0;
    if (count.getAsInteger(10, size) || size > after.size())
      break;
    if (sources.contains(source.str())) {
      Tensor bytes(DType::U8, static_cast<int64_t>(size), const_cast<char *>(after.data()), owner);
      held.insert(store.add(bytes));
    }
    rest = after.drop_front(size);
  }
  if (!holds(sources))
    fail<ModelError>("its constants' file '{0}' has changed since the dump was written", path);
}

} // namespace glassine
