#include "import/ops/Ops.h"
#include "import/ops/Tables.h"
#include "import/ops/movement/Selection.h"
#include "import/ops/text/Regex.h"
#include "import/ops/text/Strings.h"
#include "runtime/routines/Utf8.h"

namespace glassine {

using enum ScalarFn;

static Value importStringConcat(Node &node) {
  return concatStrings(node, node.input(0), node.input(1));
}

static void addPattern(Node &node, Call &call, StringRef pattern) {
  CompiledRegex regex = compileRegex(pattern);
  call.operands.append({node.constant(tableOf(ArrayRef(regex.program))),
                        node.constant(tableOf(ArrayRef(regex.ranges)))});
}

static Value importRegexFullMatch(Node &node) {
  Call call{"string_match", {node.input(0)}, {{DType::Bool, Shape(shapeOf(node.input(0)))}}};
  addPattern(node, call, node.stringAttr("pattern"));
  return node.call(call).front();
}

/// For a routine that splits the node's strings, and returns the pieces and their numbers.
static Call splittingCall(Node &node, StringRef routine, StringRef padding) {
  Shape shape(shapeOf(node.input(0))), longer = shape;
  longer.push_back(node.sizeFromRun("pieces"));
  return {routine,
          {node.input(0)},
          {{DType::String, longer}, {DType::I64, shape}},
          {},
          {padding.str()}};
}

static Value importStringSplit(Node &node) {
  Call call = splittingCall(node, "string_split", "");
  call.integers = {node.intAttr("maxsplit", -1)};
  call.texts.push_back(node.stringAttr("delimiter").str());
  SmallVector<Value> results = node.call(call);
  node.setOutput(1, results[1]);
  return results[0];
}

static Value importTokenizer(Node &node) {
  std::vector<std::string> patterns = node.stringsAttr("separators");
  StringRef token = node.stringAttr("tokenexp");
  check(patterns.empty() != token.empty(), "it needs either 'separators' or 'tokenexp'");
  int64_t least = node.intAttr("mincharnum");
  check(least > 0, "'mincharnum' must be positive, not {0}", least);
  // Either of these asks for single characters.
  if (token == "." || (patterns.size() == 1 && patterns.front().empty()))
    token = "(?s).";
  if (!token.empty())
    patterns = {token.str()};
  Call call = splittingCall(node, "string_tokenize", node.stringAttr("pad_value"));
  call.integers = {token.empty(), least, node.flagAttr("mark")};
  for (const std::string &pattern : patterns)
    addPattern(node, call, pattern);
  return node.call(call).front();
}

static Value changeCase(Node &node, Value x, bool toUpper) {
  auto [from, to] = caseMapping(toUpper);
  return node
      .call({"string_translate",
             {x, node.constant(vectorOf<int32_t>(from)), node.constant(vectorOf<int32_t>(to))},
             {{DType::String, Shape(shapeOf(x))}}})
      .front();
}

static Value dropStopWords(Node &node, Value words, std::vector<std::string> stops) {
  Value compared = words;
  if (!node.flagAttr("is_case_sensitive")) {
    compared = changeCase(node, words, /*toUpper=*/false);
    CaseMapping lower = caseMapping(/*toUpper=*/false);
    for (std::string &stop : stops)
      stop = runtime::translate(stop, lower.from, lower.to);
  }
  Value isKept =
      node.map(Equal, {lookUp(node, compared, vectorOf(stops)), node.scalar(std::ssize(stops))});
  return takeAlong(node, words, 0, truePositions(node, isKept));
}

/// Cases are Unicode's, whatever the attribute 'locale' says.
static Value importStringNormalizer(Node &node) {
  Value x = node.input(0);
  check(rankOf(x) == 1 || rankOf(x) == 2, "the input must be [n] or [1, n]");
  if (rankOf(x) == 2)
    node.unify(shapeOf(x)[0], 1, "the input must be [n] or [1, n]");
  Value words = node.emit().reshape(x, shapeOf(x).back());
  if (std::vector<std::string> stops = node.stringsAttr("stopwords"); !stops.empty())
    words = dropStopWords(node, words, stops);
  if (StringRef action = node.choiceAttr("case_change_action", {"NONE", "LOWER", "UPPER"});
      action != "NONE")
    words = changeCase(node, words, action == "UPPER");
  // Where no word is left, there is one empty string.
  Dim count = shapeOf(words)[0], padded = max(count, 1);
  words = node.emit().pad(words, zeroOf(node, DType::String), Dim(0), padded - count);
  return node.emit().reshape(words, rankOf(x) == 1 ? Shape{padded} : Shape{1, padded});
}

/// The length of each n-gram in a pool of `words`.
static Extents readGramLengths(Node &node, int64_t words) {
  Extents starts = node.intsAttr("ngram_counts"), lengths;
  starts.push_back(words);
  check(starts.front() == 0 && llvm::is_sorted(starts),
        "'ngram_counts' must rise from 0 to at most the pool's size");
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    int64_t span = starts[length] - starts[length - 1];
    check(span % length == 0, "the pool's {0}-grams have {1} words in all", length, span);
    lengths.append(span / length, length);
  }
  return lengths;
}

/// What `lookUp` gives for each word of the pool itself.
static Tensor numberWords(const Tensor &pool) {
  std::map<std::pair<StringRef, int64_t>, int64_t> lastPositions;
  Extents numbers(pool.size());
  for (int64_t i = pool.size(); i-- > 0;) {
    auto word = pool.dtype() == DType::String ? std::pair(pool.stringAt(i), int64_t{0})
                                              : std::pair(StringRef(), pool.integerAt(i));
    numbers[i] = lastPositions.try_emplace(word, i).first->second;
  }
  return vectorOf<int64_t>(numbers);
}

static Value importTfIdfVectorizer(Node &node) {
  Value x = node.input(0);
  check(rankOf(x) <= 2, "the input must be [n] or [rows, n]");
  Tensor pool = dtypeOf(x) == DType::String ? vectorOf(node.stringsAttr("pool_strings"))
                                            : vectorOf<int64_t>(node.intsAttr("pool_int64s"));
  check(pool.size() > 0, "it has no pool of {0}", nameOf(pool.dtype()));
  Extents lengths = readGramLengths(node, pool.size()), columns = node.intsAttr("ngram_indexes");
  check(columns.size() == lengths.size(), "'ngram_indexes' has {0} values for {1} n-grams",
        columns.size(), lengths.size());
  check(*llvm::min_element(columns) >= 0, "'ngram_indexes' has a negative value");
  int64_t least = node.intAttr("min_gram_length"), greatest = node.intAttr("max_gram_length");
  check(least > 0 && least <= greatest, "'min_gram_length' must be from 1 to 'max_gram_length'");
  check(node.intAttr("max_skip_count") >= 0, "'max_skip_count' is negative");

  Dim rows = rankOf(x) == 2 ? shapeOf(x)[0] : 1, width = Dim(*llvm::max_element(columns)) + 1;
  Value words = node.emit().reshape(x, {rows, rankOf(x) == 0 ? 1 : shapeOf(x).back()});
  Value places = node.constant(vectorOf<int64_t>(columns));
  Value counts = node.call({"count_grams",
                            {lookUp(node, words, pool), node.constant(numberWords(pool)),
                             node.constant(vectorOf<int64_t>(lengths)), places},
                            {{DType::F32, {rows, width}}},
                            {width, least, greatest, node.intAttr("max_skip_count")}})
                     .front();
  StringRef mode = node.choiceAttr("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF")
    counts = node.map(Min, {counts, 1});
  if (SmallVector<float> weights = node.floatsAttr("weights"); mode != "TF" && !weights.empty()) {
    check(weights.size() == columns.size(), "'weights' has {0} values for {1} n-grams",
          weights.size(), columns.size());
    counts = node.map(
        Mul, {counts, node.emit().scatter(std::nullopt, filled(node, DType::F32, width, 0),
                                          node.constant(vectorOf<float>(weights)), places, {-1})});
  }
  return rankOf(x) == 2 ? counts : node.emit().reshape(counts, width);
}

OpFamily textOps() {
  return {
      {"RegexFullMatch", importRegexFullMatch},     {"StringConcat", importStringConcat},
      {"StringNormalizer", importStringNormalizer}, {"StringSplit", importStringSplit},
      {"TfIdfVectorizer", importTfIdfVectorizer},   {"com.microsoft.Tokenizer", importTokenizer},
  };
}

} // namespace glassine
