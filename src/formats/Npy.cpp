#include "formats/Npy.h"

#include "support/Error.h"
#include "tensor/Convert.h"

#include "llvm/Support/Alignment.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/MathExtras.h"

#include <cstring>

namespace glassine {
namespace {

/// NumPy's own limit.
constexpr size_t maxRank = 64;

/// NumPy's code for a type, as in "<f4". It saves the types of ml_dtypes as raw bytes.
std::string descrOf(DType dtype) {
  char kind = dtype == DType::Bool ? 'b' : isFloat(dtype) ? 'f' : isSigned(dtype) ? 'i' : 'u';
  if (widened(dtype) != dtype && dtype != DType::F16)
    return format("<V{0}", byteWidth(dtype));
  return format("{0}{1}{2}", byteWidth(dtype) == 1 ? '|' : '<', kind, byteWidth(dtype));
}

DType dtypeFromDescr(StringRef descr, DType wanted) {
  StringRef code = descr.ltrim("<>=|");
  if (code == "V1" || code == "f1") {
    if (descrOf(wanted) != "<V1")
      fail<Error>("it holds a small type of ml_dtypes without saying which, and none is wanted");
    return wanted;
  }
#define GLASSINE_CANDIDATE(name, code, type, numpy) DType::name,
  for (DType dtype : {GLASSINE_NUMBER_DTYPES(GLASSINE_CANDIDATE)})
#undef GLASSINE_CANDIDATE
    // Raw bytes that really are just that have no byte order.
    if (dtype == DType::BF16 ? descr == descrOf(dtype) : code == descrOf(dtype).substr(1))
      return dtype;

  if (code.starts_with("O"))
    fail<Error>("it holds pickled Python objects, not numbers\n"
                "  hint: save one rectangular array, as in np.asarray(x, dtype=np.float32), or "
                "with dtype=str");
  if (code.starts_with("c"))
    fail<Error>("it holds complex numbers ('{0}'), which are not supported", descr);
  fail<Error>("its element type '{0}' is not supported", descr);
}

struct Header {
  StringRef descr;
  bool fortranOrder = false;
  Extents shape;
};

/// Reads the Python dictionary at the start of the file.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : rest(text) {}

  Header parse() {
    std::optional<StringRef> descr;
    std::optional<bool> fortranOrder;
    std::optional<Extents> shape;
    list("{", "}", [&] {
      StringRef key = string();
      expect(accept(":"));
      if (key == "descr") {
        if (accept("["))
          fail<Error>("it holds a structured array, which is not supported");
        descr = string();
      } else if (key == "fortran_order") {
        fortranOrder = accept("True");
        expect(*fortranOrder || accept("False"));
      } else {
        expect(key == "shape");
        shape = tuple();
      }
    });
    if (!descr || !fortranOrder || !shape)
      fail<Error>("its header lacks one of 'descr', 'fortran_order' and 'shape'");
    return {*descr, *fortranOrder, *shape};
  }

private:
  static void expect(bool condition) {
    if (!condition)
      fail<Error>("its header is damaged");
  }

  bool accept(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  void list(StringRef open, StringRef close, function_ref<void()> item) {
    expect(accept(open));
    while (!accept(close)) {
      item();
      expect(accept(",") || rest.starts_with(close));
    }
  }

  StringRef string() {
    char quote = accept("\"") ? '"' : '\'';
    expect(quote == '"' || accept("'"));
    StringRef text;
    std::tie(text, rest) = rest.split(quote);
    return text;
  }

  Extents tuple() {
    Extents extents;
    list("(", ")", [&] {
      expect(extents.size() < maxRank && !rest.consumeInteger(10, extents.emplace_back()));
      accept("L"); // As Python 2 wrote integers.
    });
    return extents;
  }

  StringRef rest;
};

/// Puts elements of `width` bytes in row-major order.
void fromColumnMajor(ArrayRef<int64_t> shape, int64_t width, StringRef bytes, std::byte *rowMajor) {
  Extents strides = rowMajorStrides(shape), index(shape.size());
  int64_t target = 0;
  for (const char *source = bytes.begin(); source != bytes.end(); source += width) {
    std::memcpy(rowMajor + target * width, source, width);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape[axis])
        break;
      target -= index[axis] * strides[axis];
      index[axis] = 0;
    }
  }
}

/// `characters` has one more axis than the result: of bytes, or of code points, padded with zeros.
Tensor decodeStrings(const Tensor &characters) {
  ArrayRef<int64_t> shape = characters.shape().drop_back();
  size_t length = characters.shape().back();
  std::vector<std::string> texts(elementCount(shape));
  for (auto [index, text] : llvm::enumerate(texts)) {
    if (characters.dtype() == DType::U8)
      text = characters.bytes().substr(index * length, length);
    else if (!llvm::convertUTF32ToUTF8String(
                 ArrayRef(characters.values<llvm::UTF32>().data() + index * length, length), text))
      fail<Error>("its string number {0} is not Unicode", index);
    text.resize(StringRef(text).rtrim('\0').size());
  }
  return Tensor::ofStrings(shape, llvm::to_vector_of<StringRef>(texts));
}

/// The inverse of `decodeStrings`, in its form with code points.
Tensor encodeStrings(const Tensor &strings) {
  std::vector<std::wstring> texts(strings.size());
  size_t length = 1;
  for (auto [index, text] : llvm::enumerate(texts)) {
    if (!llvm::ConvertUTF8toWide(strings.stringAt(static_cast<int64_t>(index)), text))
      fail<Error>("string number {0} is not UTF-8, so only a .pb file can hold it", index);
    length = std::max(length, text.size());
  }
  Tensor characters(DType::U32, {strings.size(), static_cast<int64_t>(length)});
  for (auto [index, text] : llvm::enumerate(texts))
    llvm::copy(text, &characters.values<uint32_t>()[index * length]);
  return characters;
}

} // namespace

Tensor parseNpy(StringRef bytes, DType wanted, std::shared_ptr<void> owner) {
  if (!bytes.consume_front(npyMagic))
    fail<Error>("it is not in NumPy's .npy format");
  auto take = [&](size_t count) {
    if (count > bytes.size())
      fail<Error>("it is cut short, within its header");
    return std::exchange(bytes, bytes.drop_front(count)).take_front(count);
  };
  int version = static_cast<uint8_t>(take(2)[0]);
  if (version < 1 || version > 3)
    fail<Error>("it has .npy format version {0}, and only 1 to 3 are known", version);
  size_t headerBytes = version == 1 ? llvm::support::endian::read16le(take(2).data())
                                    : llvm::support::endian::read32le(take(4).data());
  auto [descr, fortranOrder, shape] = HeaderParser(take(headerBytes)).parse();

  StringRef code = descr.ltrim("<>=|");
  int64_t length = 1;
  bool isText = (code.starts_with("U") || code.starts_with("S")) &&
                !code.drop_front().getAsInteger(10, length);
  DType dtype = !isText ? dtypeFromDescr(descr, wanted) : code[0] == 'U' ? DType::U32 : DType::U8;
  Extents stored = shape;
  if (isText)
    stored.push_back(length);
  if (length < 1)
    fail<Error>("its strings have no length");
  size_t width = byteWidth(dtype), expected = elementCount(stored) * width;
  if (bytes.size() < expected)
    fail<Error>("it is cut short: {0} takes {1} bytes, but only {2} are there",
                describeType(isText ? DType::String : dtype, shape), expected, bytes.size());
  bytes = bytes.take_front(expected);
  bool canAdopt = owner && !fortranOrder && llvm::isAddrAligned(llvm::Align(width), bytes.data());
  Tensor tensor = canAdopt ? Tensor(dtype, stored, const_cast<char *>(bytes.data()), owner)
                           : Tensor::fromBytes(dtype, stored, bytes);
  if (fortranOrder)
    fromColumnMajor(shape, length * byteWidth(dtype), bytes, tensor.data());
  if (descr.starts_with(">"))
    for (size_t offset = 0; offset < expected; offset += width)
      std::reverse(tensor.data() + offset, tensor.data() + offset + width);
  normalizeBools(tensor);
  return isText ? decodeStrings(tensor) : tensor;
}

NpyContents toNpy(const Tensor &tensor) {
  bool isText = tensor.dtype() == DType::String;
  Tensor elements = isText ? encodeStrings(tensor) : tensor;
  constexpr size_t prefixBytes = 10, alignment = 64;
  std::string text =
      format("{{'descr': '{0}', 'fortran_order': False, 'shape': ({1}{2}), }",
             isText ? format("<U{0}", elements.shape().back()) : descrOf(tensor.dtype()),
             llvm::iterator_range(tensor.shape()), tensor.rank() == 1 ? "," : "");
  text.resize(llvm::alignTo(prefixBytes + text.size() + 1, alignment) - prefixBytes, ' ');
  text.back() = '\n';
  char versionAndSize[4] = {1, 0};
  llvm::support::endian::write16le(versionAndSize + 2, text.size());
  return {npyMagic.str() + std::string(versionAndSize, sizeof versionAndSize) + text, elements};
}

} // namespace glassine
