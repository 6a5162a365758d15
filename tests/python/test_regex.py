"""Glassine's regular expressions against RE2, by whose syntax ONNX defines them.

GLASSINE_REGEX_SEEDS=500 makes the search longer.
"""

import os
import random
import sys
import unicodedata

import numpy as np
import pytest
import re2
from onnx import helper
from single_ops import Op, sessions, strings

import glassine

every_seed = pytest.mark.parametrize("seed", range(int(os.getenv("GLASSINE_REGEX_SEEDS", "1"))))

ATOMS = r"""
    a b é K k ß S . \n \d \D \w \W \s \S \b \B ^ $ \A \z [ab] [^a] [a-é] []a] [a-] [^\W\d] \. \x61
    \x{e9} \141 \pL \p{Lu} \P{Ll} \p{^N} [[:alpha:]] [[:^space:]1] \Qa.\E { a{,2} [\d-a] [^\PL]
"""
REPEATS = ["", "", "", "*", "+", "?", "*?", "{2}", "{0}", "{1,}", "{2,}", "{0,2}", "{1,3}?"]
# Fragments of syntax, which in random order seldom make a valid pattern.
FRAGMENTS = r"""
    a b 0 1 8 é _ , - : ^ $ . | * + ? ( ) [ ] { } \ (? (?: (?i) (?i (?- (?P<n> (?<n> (?P< > i m U
    [^ [: :] [:word:] alpha {1} {2,} {0,1} {01} {40} \Q \E \p \pL \p{ L Any \d \b \x \x{ \0 \z
"""
LETTERS = "abAéÉ\N{KELVIN SIGN}sẞ01 \n.,-:]{}"


def random_pattern(chance, depth):
    def piece():
        if depth == 0 or chance.random() < 0.7:
            return chance.choice(ATOMS.split()) + chance.choice(REPEATS)
        flags = chance.choice(["", "?:", "?i:", "?s:", "?m:", "?i-s:", "(?i)"])
        return f"({flags}{random_pattern(chance, depth - 1)}){chance.choice(REPEATS)}"

    lengths = chance.choices(range(4), k=chance.choice([1, 1, 2, 3]))
    return "|".join("".join(piece() for _ in range(length)) for length in lengths)


def random_texts(chance, count, longest):
    return ["".join(chance.choices(LETTERS, k=chance.randint(0, longest))) for _ in range(count)]


def in_re2(pattern):
    """None if RE2 refuses the pattern."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error:
        return None


def model_matching(patterns):
    model = Op("RegexFullMatch", strings([""])).model
    del model.graph.node[:], model.graph.output[:]
    for index, pattern in enumerate(patterns):
        name = f"y{index}"
        model.graph.node.append(helper.make_node("RegexFullMatch", ["x0"], [name], pattern=pattern))
        model.graph.output.append(helper.make_empty_tensor_value_info(name))
    return model


def interpreted(model):
    return glassine.InferenceSession(model, backend="interp")


def assert_matches_as_re2(patterns, texts, engines):
    """Returns the share of the pairs that match."""
    expected = [[bool(own.fullmatch(text)) for text in texts] for own in map(in_re2, patterns)]
    for session in engines:
        results = session.run(None, {"x0": strings(texts)})
        for pattern, got, wanted in zip(patterns, results, expected, strict=True):
            assert list(strings(texts)[got != wanted]) == [], pattern
    return np.mean(expected)


@every_seed
def test_random_patterns(seed):
    chance = random.Random(seed)
    patterns, texts = [random_pattern(chance, 2) for _ in range(300)], random_texts(chance, 200, 4)
    model = model_matching(patterns)
    engines = sessions(model) if seed == 0 else [interpreted(model)]
    assert 0.05 < assert_matches_as_re2(patterns, texts, engines) < 0.95


@every_seed
def test_random_syntax(seed):
    """Whatever RE2 accepts has the same meaning here."""
    chance = random.Random(seed)
    fragments = FRAGMENTS.split()
    patterns = ["".join(chance.choices(fragments, k=chance.randint(1, 6))) for _ in range(2000)]
    valid = [pattern for pattern in patterns if in_re2(pattern)]
    assert len(valid) > 200
    # A pattern's own text tells whether its punctuation was taken literally.
    for start in range(0, len(valid), 100):
        some = valid[start : start + 100]
        texts = ["", *LETTERS, *some, *random_texts(chance, 30, 2)]
        assert_matches_as_re2(some, texts, [interpreted(model_matching(some))])


def test_what_longer_searches_have_found():
    patterns, texts = ["a{01}", "{01}1", "a{1,02}", "a+(?i){2}"], ["a", "aa", "a{01}", "{01}1"]
    assert assert_matches_as_re2(patterns, texts, [interpreted(model_matching(patterns))]) > 0


def test_categories_and_cases():
    # Unicode has since moved these two to other categories, and RE2 may have either version.
    moved = "\u0295\U0001171e"
    characters = [
        character
        for character in map(chr, range(1, sys.maxunicode))
        if unicodedata.category(character) not in ("Cn", "Cs") and character not in moved
    ]
    sample = characters[:2000] + characters[2000::97]
    categories = {unicodedata.category(character) for character in characters}
    patterns = [rf"\p{{{name}}}" for name in sorted(categories | {name[0] for name in categories})]
    assert_matches_as_re2(patterns, sample, [interpreted(model_matching(patterns))])

    cased = [one for one in characters if one.lower() != one or one.upper() != one]
    # Each pattern takes the characters whose positions have one bit, so any two are told apart.
    patterns = [
        "(?i)[" + "".join(one for at, one in enumerate(cased) if at >> bit & 1 == side) + "]"
        for bit in range(len(cased).bit_length())
        for side in (0, 1)
    ]
    assert_matches_as_re2(patterns, cased, [interpreted(model_matching(patterns))])
