"""The ops on strings."""

import itertools

import numpy as np
import pytest
from graphs import onnx_type
from single_ops import Op, strings

SENTENCES = strings(["The  quick, brown fox", "", " é à;ü  x ", "a,b;;c", "naïve café 42"])


def test_equal_and_concat_broadcast():
    a, b = strings([["x"], ["é"], [""]]), strings(["é", "x"])
    Op("Equal", a, b).gives(a == b).gives(a[:0] == b, on=(a[:0], b))
    Op("StringConcat", a, b).gives(a + b)


@pytest.mark.parametrize("delimiter", ["", ",", ";;", "é"])
@pytest.mark.parametrize("most", [-1, 0, 1])
def test_split(delimiter, most):
    pieces = [
        (text if delimiter else text.strip()).split(delimiter or None, most) for text in SENTENCES
    ]
    padded = strings(list(itertools.zip_longest(*pieces, fillvalue=""))).T
    op = Op("StringSplit", SENTENCES, outputs=2, delimiter=delimiter, maxsplit=most)
    op.gives(padded, np.array([len(own) for own in pieces]))


def test_normalizer():
    words = strings([["Straße", "ÉTÉ", "The", "Ωμέγα", "", "Привет", "𐐀"]])
    op = Op("StringNormalizer", words, case_change_action="UPPER", stopwords=["the", "Été"])
    op.gives(strings([["STRAßE", "ΩΜΈΓΑ", "", "ПРИВЕТ", "𐐀"]]))
    op.gives(strings([[""]]), on=(words[:, 1:3],)).gives(strings([[""]]), on=(words[:, :0],))
    op = Op(
        "StringNormalizer",
        words[0],
        case_change_action="LOWER",
        stopwords=["the"],
        is_case_sensitive=1,
    )
    op.gives(strings([word.lower() for word in words[0]]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.int64, np.uint64, bool])
def test_numbers_survive_a_cast_to_text(dtype):
    bits = np.random.default_rng(0).integers(0, 2 if dtype is bool else 256, 4000, np.uint8)
    numbers = bits.view(dtype)
    for [text] in Op("Cast", numbers, to=onnx_type(object)).runs():
        for [back] in Op("Cast", text, to=onnx_type(dtype)).runs():
            np.testing.assert_array_equal(back, numbers)


def test_spellings_of_numbers():
    numbers = np.float32([0.3, 100000, 1e-7, -np.inf, np.nan])
    Op("Cast", numbers, to=onnx_type(object)).gives(
        strings(["0.3", "100000", "1e-07", "-INF", "NaN"])
    )
    op = Op("Cast", strings([" +1E2 ", "-inf", "+INF", "nan", ".5"]), to=onnx_type(np.float32))
    op.gives(np.float32([100, -np.inf, np.inf, np.nan, 0.5]))
    op.fails("'1x' is not a number", strings(["1x"])).fails("not a number", strings([""]))
    op = Op("Cast", strings(["100.5", "-1e3", str(2**63 - 1)]), to=onnx_type(np.int64))
    op.gives(np.array([100, -1000, 2**63 - 1])).fails("out of range", strings([str(2**63)]))


def test_a_pattern_never_backtracks():
    texts = strings(["a" * 200000, "a" * 200000 + "b"])
    Op("RegexFullMatch", texts, pattern="(a*)*(a|aa)+b").gives(np.array([False, True]))


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("(a", "is missing"),
        ("a)", "closes nothing"),
        ("[a", "is missing"),
        ("a**", "follows nothing"),
        ("a{1001}", "at most 1000"),
        ("((a{999}){999})", "too large"),
        ("(" * 5000, "nest too deeply"),
        ("[b-a]", "backwards"),
        (r"(a)\1", "back-references"),
        ("(?=a)", "look-ahead"),
        (r"\p{Klingon}", "general categories"),
        ("a\\", "ends too soon"),
    ],
    ids=lambda text: text[:16],
)
def test_bad_patterns(pattern, message):
    Op("RegexFullMatch", SENTENCES, pattern=pattern).is_refused(message)


@pytest.mark.parametrize(
    "how",
    [
        {"tokenexp": r"\b\w\w+\b"},
        {"tokenexp": r"\pL|\pL\pL|\d*", "mincharnum": 2},
        {"tokenexp": "."},
        {"separators": [" ", "[,;]+"], "mincharnum": 2},
        {"separators": [""]},
    ],
)
@pytest.mark.parametrize("mark", [0, 1])
def test_tokenizer(how, mark):
    op = Op(
        "com.microsoft.Tokenizer", SENTENCES, mark=mark, pad_value="#", **{"mincharnum": 1} | how
    )
    op.like_onnxruntime().like_onnxruntime(strings([""]))


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize(("least", "most", "skips"), [(1, 3, 0), (2, 3, 2), (1, 1, 3)])
def test_tf_idf(mode, least, most, skips):
    rng = np.random.default_rng(0)
    grams = [g for n in (1, 2, 3) for g in itertools.product("abc", repeat=n) if g[-1] != "b"]
    words = strings(list("abcd"))[rng.integers(0, 4, (5, 30))]
    Op(
        "TfIdfVectorizer",
        words,
        mode=mode,
        min_gram_length=least,
        max_gram_length=most,
        max_skip_count=skips,
        pool_strings=[word for gram in grams for word in gram],
        ngram_counts=[0, 2, 14],
        ngram_indexes=list(range(len(grams))),
        weights=rng.random(len(grams)).tolist(),
    ).like_onnxruntime().gives(np.zeros((5, len(grams)), np.float32), on=(words[:, :0],))
