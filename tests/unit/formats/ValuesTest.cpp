#include "Show.h"

#include "formats/Json.h"
#include "support/Printable.h"
#include "tensor/Convert.h"

#include <numeric>

namespace glassine {
namespace {

using enum DType;

std::string json(StringRef text, DType wanted) { return show(parseJsonTensor(text, wanted)); }

TEST(Json, ReadsListsInTheWantedType) {
  EXPECT_EQ(json("3", F32), "float32[] 3.0");
  EXPECT_EQ(json("[[1, 2.0], [-3, true]]", I8), "int8[2, 2] 1 2 -3 1");
  EXPECT_EQ(json("[[], []]", F16), "float16[2, 0]");
  EXPECT_EQ(json("[true, 0]", Bool), "bool[2] True False");
  EXPECT_EQ(json(R"(["nan", "-inf", NaN, -Infinity, inf, -1e-7])", F32),
            "float32[6] nan -inf nan -inf inf -1e-07");
  EXPECT_EQ(json("[9007199254740993, -9223372036854775808]", I64),
            "int64[2] 9007199254740993 -9223372036854775808");
  EXPECT_EQ(json("18446744073709551615", U64), "uint64[] 18446744073709551615");
}

TEST(Json, ReadsTheObjectForm) {
  EXPECT_EQ(json(R"({"name": "\" NaN", "dtype": "int32", "shape": [1, 2], "data": [4, 5]})", F32),
            "int32[1, 2] 4 5");
  EXPECT_EQ(json(R"({"shape": [0, 3], "data": []})", F32), "float32[0, 3]");
  EXPECT_REFUSED(json(R"({"shape": [2, 1], "data": [[4, 5]]})", F32), "its shape is [2,1]");
  EXPECT_REFUSED(json(R"({"shape": [3], "data": [4]})", F32), "its data is float32[1]");
  EXPECT_REFUSED(json(R"({"dtype": "real", "data": 1})", F32), "\"real\"");
  EXPECT_REFUSED(json(R"({"x": [1]})", F32), "without \"data\"");
}

TEST(Json, ReadsWhatWindowsSaves) {
  EXPECT_EQ(json("\xEF\xBB\xBF[1,\r\n2]\r\n", U8), "uint8[2] 1 2");
  std::u16string wide = u"\uFEFF[1,\r\n2]";
  EXPECT_EQ(json({reinterpret_cast<char *>(wide.data()), wide.size() * 2}, U8), "uint8[2] 1 2");
}

TEST(Json, RefusesWhatDoesNotFit) {
  EXPECT_REFUSED(json("[[0, 1.5]]", I64), "1.5 at element [0, 1] does not fit int64");
  for (const char *text : {"9223372036854775808", "-9223372036854775809", "1e19", "NaN", "null"})
    EXPECT_REFUSED(json(text, I64), "does not fit");
  for (const char *text : {"1e39", "1e999", "true", "\"1\""})
    EXPECT_REFUSED(json(text, F32), "does not fit");
  for (const char *text : {"[[1], [1, 2]]", "[1, [2]]", "[[1], 2]", "[[], [1]]"})
    EXPECT_REFUSED(json(text, F32), "not rectangular");
  for (const char *text : {"", "[1 2]", "[\"a\\"})
    EXPECT_REFUSED(json(text, F32), "not valid JSON");
  EXPECT_REFUSED(json(std::string(1000000, '['), F32), "nested");
}

TEST(Convert, ConvertsWithinAKindWhileValuesFit) {
  auto convert = [](StringRef text, DType from, DType to) {
    return show(convertInput("x", parseJsonTensor(text, from), to));
  };
  EXPECT_EQ(convert("[0.1, 1e-60, inf, nan]", F64, F32), "float32[4] 0.1 0.0 inf nan");
  EXPECT_EQ(convert("[-5]", I32, I64), "int64[1] -5");
  EXPECT_EQ(convert("[true]", Bool, I64), "int64[1] 1");
  EXPECT_EQ(convert("[65519]", F32, F16), "float16[1] 65500.0");
  EXPECT_REFUSED(convert("[0, 65520]", F32, F16), "65520.0 at element [1] does not fit");
  EXPECT_REFUSED(convert("[2147483648]", I64, I32), "does not fit");
  EXPECT_REFUSED(convert("[-1]", I64, U64), "does not fit");
  EXPECT_REFUSED(convert("[2]", I64, Bool), "does not fit");
  EXPECT_REFUSED(convert("[1]", F32, I64), "input 'x' is float32[1], but the model wants int64");
  EXPECT_REFUSED(convert("[1]", U8, F32), "but the model wants float32");
}

TEST(Print, LaysOutAsNumPyDoes) {
  Tensor x(I32, {2000});
  std::iota(x.values<int32_t>().begin(), x.values<int32_t>().end(), 0);
  EXPECT_EQ(formatValues(x), "[   0    1    2 ... 1997 1998 1999]");
  EXPECT_EQ(formatValues(x.reshaped({40, 50}), {.edgeItems = 1}),
            "[[   0 ...   49]\n ...\n [1950 ... 1999]]");
  EXPECT_EQ(formatValues(parseJsonTensor("[[[1], [2]], [[3], [-4]]]", I8)),
            "[[[ 1]\n  [ 2]]\n\n [[ 3]\n  [-4]]]");
  EXPECT_EQ(formatValues(Tensor(U8, {5}), {.lineWidth = 7}), "[0 0 0\n 0 0]");
  EXPECT_EQ(formatValues(Tensor(U8, {2, 0})), "[]");
  EXPECT_EQ(formatValues(Tensor::scalar(BF16, 0.1)), "0.1");
}

TEST(Print, EscapesWhatATerminalWouldActOn) {
  EXPECT_EQ(printable("/层 1/é"), "/层 1/é");
  EXPECT_EQ(printable("\x1b[2J\n\xff\xc2\x9b\xe2\x80"), R"(\x1b[2J\x0a\xff\u{9b}\xe2\x80)");
  EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), R"(\u{202e})");
  EXPECT_EQ(printableLines("a\r\n  b"), "a\\x0d\n  b");
}

} // namespace
} // namespace glassine
