"""`diff` where rounding is amplified: no node is blamed, and no far output is passed over."""

import numpy as np
import pytest
from graphs import Graph

import glassine

F32 = np.float32


def diff(g, *outputs, against="reference", **options):
    session = glassine.InferenceSession(g.model(*outputs), cache=False)
    return session.diff(g.feeds, against, **options)


def phase(g, gain=1e7):
    product = g.op("MatMul", g.input([32, 256]), g.constant(g.random([256, 64]) / 16))
    return g.op("Mul", product, g.constant(gain, F32))


AMPLIFIERS = {
    "sin": lambda g, x: g.op("Sin", x),
    "cos": lambda g, x: g.op("Cos", x),
    "tan": lambda g, x: g.op("Tan", x),
    "mod": lambda g, x: g.op("Mod", x, g.constant(7, F32), fmod=1),
    "sawtooth": lambda g, x: g.op("Sub", x, g.op("Floor", x)),
    "log": lambda g, x: g.op("Log", g.op("Abs", g.op("Sin", x))),
    "reciprocal": lambda g, x: g.op("Pow", g.op("Sin", x), g.constant(-1, F32)),
}


@pytest.mark.parametrize("gain", [1e4, 1e6])
@pytest.mark.parametrize("amplifier", AMPLIFIERS)
def test_amplified_rounding_is_no_fault(amplifier, gain):
    g = Graph()
    result = diff(g, AMPLIFIERS[amplifier](g, phase(g, gain)))
    assert (result.first, result.rewrite) == (None, None), result


def test_a_fusion_that_changes_no_bit_is_not_blamed_under_a_given_tolerance():
    g = Graph()
    y = g.op("Sin", g.op("Exp", g.feed(np.linspace(13, 14, 100, dtype=F32))))
    result = diff(g, y, rtol=1e-5, atol=1e-5)
    assert result.outputs[0].total.max_error > 1e-2
    assert (result.first, result.rewrite) == (None, None), result


@pytest.mark.parametrize("against", ["reference", "model", "tensors"])
def test_a_far_output_is_named_with_the_node_that_amplifies(against):
    g = Graph()
    wave = g.op("Sin", phase(g))
    outputs = g.op("Identity", g.op("Neg", wave)), g.op("Exp", g.input([4]))
    exact = glassine.InferenceSession(g.model(*outputs), backend="interp", opt_level=0)
    if against == "model":
        against = exact
    elif against == "tensors":
        against = dict(exact.probe("*", g.feeds))
    result = diff(g, *outputs, against=against)
    assert result.match
    assert [(output.name, output.far) for output in result.outputs] == [
        (outputs[0], True),
        (outputs[1], False),
    ]
    assert result.outputs[0].total.sqnr_db < 20
    [jump] = result.jumps
    assert (jump.op, jump.tensor) == ("Sin", wave)
    assert jump.after_db < 20 < 100 < jump.before_db
    assert "matches" not in str(result)
    assert f"in output '{outputs[0]}', though no node is at fault" in str(result)


def test_a_near_output_has_its_error_too():
    g = Graph()
    y = phase(g)
    result = diff(g, y)
    assert (result.outputs[0].far, result.jumps) == (False, [])
    assert 100 < result.outputs[0].total.sqnr_db < 150
    assert str(result).startswith("matches")
    assert f"{result.outputs[0].total.sqnr_db:.1f}" in str(result).split("nodes by")[0]


def test_error_that_grows_step_by_step_has_its_steepest_nodes_listed():
    g = Graph()
    x = phase(g, 1)
    for _ in range(30):
        x = g.op("Sin", g.op("Mul", x, g.constant(3, F32)))
    result = diff(g, x)
    assert result.outputs[0].far
    assert {jump.op for jump in result.jumps} == {"Sin"}


def test_an_output_that_a_tie_changes_is_far():
    g = Graph()
    y = g.op("Floor", g.op("Mul", g.feed(F32([1.5, 0.2])), g.feed(F32([2, 2]))))
    result = diff(g, y, against={y: F32([2, 0])})
    assert (result.match, result.outputs[0].far) == (True, True)


def test_an_output_that_the_reference_lacks_is_said_to_be_so():
    g = Graph()
    hidden = g.op("Exp", g.input([4]))
    result = diff(g, g.op("Neg", hidden), against={hidden: np.exp(g.feeds["x0"])})
    assert (result.outputs[0].total, result.outputs[0].far) == (None, False)
    assert "not compared" in str(result)
