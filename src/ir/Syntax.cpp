#include "ir/Syntax.h"

#include "support/Error.h"

#include "llvm/ADT/StringExtras.h"

namespace glassine {

using mlir::AsmParser;
using mlir::AsmPrinter;
using mlir::ParseResult;
using Kind = Dim::Atom::Kind;

namespace {
constexpr std::pair<DType, StringRef> enumerators[] = {
#define GLASSINE_ENTRY(name, code, type, numpy) {DType::name, #name},
    GLASSINE_DTYPES(GLASSINE_ENTRY)
#undef GLASSINE_ENTRY
};

constexpr std::pair<Kind, StringRef> functions[] = {
    {Kind::FloorDiv, "floordiv"}, {Kind::Min, "min"}, {Kind::Max, "max"}};
} // namespace

std::string keywordOf(DType dtype) {
  return llvm::find_if(enumerators, [&](auto entry) { return entry.first == dtype; })
      ->second.lower();
}

std::optional<DType> dtypeFromKeyword(StringRef keyword) {
  for (auto [dtype, name] : enumerators)
    if (name.lower() == keyword)
      return dtype;
  return std::nullopt;
}

static std::optional<Kind> functionNamed(StringRef name) {
  for (auto [kind, keyword] : functions)
    if (keyword == name)
      return kind;
  return std::nullopt;
}

//===--- Printing ---------------------------------------------------------------------------===//

static bool needsQuotes(StringRef name) {
  return name.empty() || llvm::isDigit(name.front()) || name == "x" || functionNamed(name) ||
         dtypeFromKeyword(name) ||
         !llvm::all_of(name, [](char c) { return llvm::isAlnum(c) || c == '_'; });
}

static void printAtom(llvm::raw_ostream &os, const Dim::Atom &atom) {
  for (auto [kind, keyword] : functions) {
    if (kind == atom.kind) {
      os << keyword << '(' << atom.lhs << ", " << atom.rhs << ')';
      return;
    }
  }
  if (needsQuotes(atom.name)) {
    os << '"';
    llvm::printEscapedString(atom.name, os);
    os << '"';
  } else {
    os << atom.name;
  }
  if (atom.range != Range()) {
    auto bound = [](int64_t value) {
      return value == INT64_MIN || value == INT64_MAX ? "?" : std::to_string(value);
    };
    os << '[' << bound(atom.range.low) << ", " << bound(atom.range.high) << ']';
  }
}

llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Dim &dim) {
  if (dim.isConstant())
    return os << dim.constantTerm();
  // Prints the operator before a value, and returns what is left to print of that value.
  auto printSign = [&](int64_t value) {
    bool isSubtracted = value < 0 && value != INT64_MIN;
    os << (isSubtracted ? " - " : " + ");
    return isSubtracted ? -value : value;
  };
  for (auto [position, term] : llvm::enumerate(dim.terms())) {
    if (int64_t factor = position == 0 ? term.coefficient : printSign(term.coefficient);
        factor != 1)
      os << factor << '*';
    llvm::interleave(
        term.factors, os, [&](const Dim::AtomRef &atom) { printAtom(os, *atom); }, "*");
  }
  if (int64_t constant = dim.constantTerm())
    os << printSign(constant);
  return os;
}

std::string Dim::str() const { return format("{0}", *this); }

void printDType(AsmPrinter &printer, DType dtype) { printer << keywordOf(dtype); }

void printDim(AsmPrinter &printer, const Dim &dim) { printer.getStream() << dim; }

void printDims(AsmPrinter &printer, ArrayRef<Dim> dims) {
  printer << format("[{0}]", llvm::iterator_range(dims));
}

void printIntegers(AsmPrinter &printer, ArrayRef<int64_t> values) {
  printer << format("[{0}]", llvm::iterator_range(values));
}

void printShapeAndDType(AsmPrinter &printer, ArrayRef<Dim> shape, DType dtype) {
  for (const Dim &dim : shape)
    printer << format(dim.isConstant() || dim.asAtom() ? "{0} x " : "({0}) x ", dim);
  printDType(printer, dtype);
}

//===--- Parsing ----------------------------------------------------------------------------===//

static ParseResult parseSymbol(AsmParser &parser, StringRef name, Dim &dim) {
  Range range;
  if (succeeded(parser.parseOptionalLSquare())) {
    range = Range::any();
    auto parseBound = [&](int64_t &bound) {
      return succeeded(parser.parseOptionalQuestion()) ? ParseResult(mlir::success())
                                                       : parser.parseInteger(bound);
    };
    if (parseBound(range.low) || parser.parseComma() || parseBound(range.high) ||
        parser.parseRSquare())
      return mlir::failure();
  }
  dim = Dim::symbol(name, range);
  return mlir::success();
}

/// Parses the rest of a factor that began with `keyword`.
static ParseResult parseNamedFactor(AsmParser &parser, StringRef keyword, Dim &dim) {
  std::optional<Kind> kind = functionNamed(keyword);
  if (!kind)
    return parseSymbol(parser, keyword, dim);
  Dim lhs, rhs;
  if (parser.parseLParen() || parseDim(parser, lhs) || parser.parseComma() ||
      parseDim(parser, rhs) || parser.parseRParen())
    return mlir::failure();
  dim = kind == Kind::FloorDiv ? floorDiv(lhs, rhs)
        : kind == Kind::Min    ? min(lhs, rhs)
                               : max(lhs, rhs);
  return mlir::success();
}

static ParseResult parseFactor(AsmParser &parser, Dim &dim) {
  if (succeeded(parser.parseOptionalLParen()))
    return mlir::failure(parseDim(parser, dim) || parser.parseRParen());
  if (std::string name; succeeded(parser.parseOptionalString(&name)))
    return parseSymbol(parser, name, dim);
  if (StringRef keyword; succeeded(parser.parseOptionalKeyword(&keyword)))
    return parseNamedFactor(parser, keyword, dim);
  int64_t value = 0;
  if (parser.parseInteger(value))
    return mlir::failure();
  dim = value;
  return mlir::success();
}

ParseResult parseDim(AsmParser &parser, Dim &dim) try {
  dim = 0;
  for (int64_t sign = 1; sign != 0;) {
    Dim term = sign;
    do {
      Dim factor;
      if (parseFactor(parser, factor))
        return mlir::failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    dim += term;
    sign = succeeded(parser.parseOptionalPlus())    ? 1
           : succeeded(parser.parseOptionalMinus()) ? -1
                                                    : 0;
  }
  return mlir::success();
} catch (const ModelError &overflow) {
  return parser.emitError(parser.getCurrentLocation(), overflow.what());
}

ParseResult parseDType(AsmParser &parser, DType &dtype) {
  StringRef keyword;
  if (parser.parseKeyword(&keyword))
    return mlir::failure();
  std::optional<DType> parsed = dtypeFromKeyword(keyword);
  if (!parsed)
    return parser.emitError(parser.getCurrentLocation(), "unknown element type ") << keyword;
  dtype = *parsed;
  return mlir::success();
}

ParseResult parseDims(AsmParser &parser, Shape &dims) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                        [&] { return parseDim(parser, dims.emplace_back()); });
}

ParseResult parseIntegers(AsmParser &parser, SmallVector<int64_t> &values) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                        [&] { return parser.parseInteger(values.emplace_back()); });
}

ParseResult parseShapeAndDType(AsmParser &parser, Shape &shape, DType &dtype) {
  while (true) {
    StringRef keyword;
    bool named = succeeded(parser.parseOptionalKeyword(&keyword));
    if (std::optional<DType> last = dtypeFromKeyword(keyword)) {
      dtype = *last;
      return mlir::success();
    }
    Dim &dim = shape.emplace_back();
    if ((named ? parseNamedFactor(parser, keyword, dim) : parseFactor(parser, dim)) ||
        parser.parseKeyword("x"))
      return mlir::failure();
  }
}

} // namespace glassine
