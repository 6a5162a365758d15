"""Writes reports, and opens them in Chromium."""

import os
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from playwright.sync_api import expect, sync_playwright

import glassine

DIGITS = Path(__file__).parents[2] / "examples" / "digits"
SEVEN = {"image": np.load(DIGITS / "seven.npy")}
HOSTILE = "</script><img src=x onerror=alert(1)>"

# Generous, since a busy machine is no fault of the page.
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a report, which must log nothing, ask for nothing and open no dialog."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True)
    events = []

    def open_page(path, address=""):
        page, uri = context.new_page(), Path(path).as_uri()
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error.stack))
        page.on("dialog", lambda dialog: (events.append("a dialog"), dialog.dismiss()))
        page.on("request", lambda r: r.url.split("#")[0] == uri or events.append(r.url))
        page.goto(uri + address)
        expect(page.get_by_role("tabpanel")).not_to_be_empty()
        return page

    yield open_page
    context.close()
    assert events == []


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "digits.html"
    glassine.InferenceSession(DIGITS / "digits.onnx").report(path, SEVEN, runs=3)
    return path


@pytest.fixture
def write(tmp_path):
    def report(model, feeds, options=None, **arguments):
        session = glassine.InferenceSession(model, **(options or {}))
        return session.report(tmp_path / "report.html", feeds, runs=1, warmup=0, **arguments)

    return report


def parsed(graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> g {graph}')


def view(page, title):
    page.get_by_role("tab", name=title).click()
    return page.get_by_role("tabpanel", name=title)


def rows(place):
    """The first table, as a dict for each row."""
    script = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    headings, *cells = place.locator("table").first.locator("tr").evaluate_all(script)
    return [dict(zip(headings, row, strict=True)) for row in cells]


def hostile_model():
    g = Graph()
    x = g.input([6, 4])
    model = g.model(g.op("Softmax", g.op("Log", g.op("MatMul", x, g.input([4, 4])))))
    graph = model.graph
    graph.name = model.producer_name = graph.node[1].name = HOSTILE
    graph.node[0].name, graph.node[2].name = "__proto__", "<!-- ${x} &amp; \"'\u2028 名前"
    graph.node[0].output[0] = graph.node[1].input[0] = HOSTILE
    graph.input[0].type.tensor_type.shape.dim[0].dim_param = HOSTILE
    return model, g.feeds


LOOP = parsed("""(float[3] x, int64 trips, bool flip) => (float[3] y, int64[1, ?] where)
    <bool yes = {1}> {
    last = Loop(trips, yes, x) <body = b (int64 i, bool c, float[3] v) => (bool go, float[3] w) {
        go = Identity(c)
        [double] w = Add(v, v)
    }>
    y = If(flip) <then_branch = t () => (float[3] a) { [taken] a = Neg(last) },
                  else_branch = e () => (float[3] b) { [untaken] b = Exp(last) }>
    where = NonZero(y)
}""")
