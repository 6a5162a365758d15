#include "ort/Values.h"

namespace glassine::ort {

static std::string &elementOf(const OrtValue &value, size_t index) {
  if (index >= value.strings().size())
    fail<InputError>("there is no string {0} among {1}", index, value.strings().size());
  return value.strings()[index];
}

static size_t totalLength(const OrtValue &value) {
  size_t length = 0;
  for (const std::string &text : value.strings())
    length += text.size();
  return length;
}

/// The caller's buffer, which must have room for `needed` bytes.
static char *roomFor(size_t needed, void *buffer, size_t room) {
  if (room < needed)
    fail<InputError>("the strings take {0} bytes, but the buffer has {1}", needed, room);
  return arrayOf(static_cast<char *>(buffer), needed).data();
}

static void requireCount(const OrtValue &value, size_t count) {
  if (count != value.strings().size())
    fail<InputError>("the tensor has {0} strings, not {1}", value.strings().size(), count);
}

void serveStrings(OrtApi &api) {
  serve(api.FillStringTensor, [](OrtValue &value, const char *const *texts, size_t count) {
    requireCount(value, count);
    for (auto [element, text] : llvm::zip(value.strings(), arrayOf(texts, count)))
      element = &required(text);
  });
  serve(api.FillStringTensorElement,
        [](OrtValue &value, StringRef text, size_t index) { elementOf(value, index) = text; });
  serve(api.GetResizedStringTensorElementBuffer,
        [](OrtValue &value, size_t index, size_t length, char *&out) {
          elementOf(value, index).resize(length);
          out = elementOf(value, index).data();
        });
  serve(api.GetStringTensorDataLength,
        [](const OrtValue &value, size_t &out) { out = totalLength(value); });
  serve(api.GetStringTensorElementLength, [](const OrtValue &value, size_t index, size_t &out) {
    out = elementOf(value, index).size();
  });
  serve(api.GetStringTensorElement,
        [](const OrtValue &value, size_t room, size_t index, void *out) {
          const std::string &text = elementOf(value, index);
          llvm::copy(text, roomFor(text.size(), out, room));
        });
  serve(api.GetStringTensorContent,
        [](const OrtValue &value, void *out, size_t room, size_t *offsets, size_t count) {
          requireCount(value, count);
          char *start = roomFor(totalLength(value), out, room), *next = start;
          for (auto [offset, text] : llvm::zip(arrayOf(offsets, count), value.strings())) {
            offset = next - start;
            next = llvm::copy(text, next);
          }
        });
}

} // namespace glassine::ort
