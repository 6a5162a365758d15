"""The drawn graph of `glassine report`, as Chromium shows it."""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnx
import pytest
from browsing import DIGITS, HOSTILE, LOOP, SEVEN, hostile_model, parsed, rows, view
from graphs import Graph
from playwright.sync_api import expect

import glassine

pytest_plugins = ["browsing"]

EXPORTS = Path(__file__).parents[1] / "exports"


def boxes(place):
    return place.get_by_role("treeitem").evaluate_all("all => all.map(one => one.ariaLabel)")


def box(place, name):
    return place.get_by_role("treeitem", name=name).first


def has_class(name):
    return re.compile(rf"\b{name}\b")


def stack(layers=4, gain=1.0, extra=False):
    """A stem, equal layers of MatMul, Add and Relu, and a head."""
    g = Graph()

    def op(name, *arguments):
        g.op(name.split("/")[-1], *arguments)
        g.nodes[-1].name = g.nodes[-1].output[0] = name
        return name

    x = op("/stem/Tanh", op("/stem/Abs", g.input([2, 16])))
    for number in range(layers):
        weight = g.random([16, 16]) / 4 * np.float32(gain if number == 2 else 1)
        x = op(f"/layer.{number}/fc/MatMul", x, g.constant(weight))
        x = op(f"/layer.{number}/fc/Add", x, g.constant(g.random([16])))
        x = op(f"/layer.{number}/Relu", x)
    if extra:
        x = op("/head/Identity", x)
    return g.model(op("/head/Softmax", op("/head/Neg", x))), g.feeds


def test_it_opens_folded_with_a_repeated_block_shown_once(visit, write):
    panel = view(visit(write(*stack()).path), "Graph")
    folded = ["input x0", "stem, 2 nodes", "layer.0 to layer.3, 4 \u00d7 3 nodes", "fc, 2 nodes"]
    assert boxes(panel) == [
        *folded,
        "/layer.0/Relu (Relu)",
        "head, 2 nodes",
        "output /head/Softmax",
    ]
    panel.locator(".cell").nth(2).click()
    expect(box(panel, "layer.0 to")).to_contain_text("layer.2 (3 of 4)")
    box(panel, "fc").click()
    assert "/layer.2/fc/MatMul (MatMul)" in boxes(panel)
    box(panel, "layer.0 to").click()
    assert not any("Relu" in name for name in boxes(panel))
    panel.get_by_role("button", name="Unfold all").click()
    assert sum("(" in name for name in boxes(panel)) == 7
    panel.get_by_role("button", name="Fold all", exact=True).click()
    assert boxes(panel)[:4] == folded


def test_boxes_follow_their_edges_and_do_not_overlap(visit, write):
    panel = view(visit(write(*stack()).path), "Graph")
    panel.get_by_role("button", name="Unfold all").click()
    places = [one.bounding_box() for one in panel.locator(".box.node, .box.port").all()]
    assert len(places) == 9
    for above, below in pairwise(places):
        assert above["y"] + above["height"] < below["y"]


def test_fused_nodes_share_an_outline(visit, digits):
    panel = view(visit(digits), "Graph")
    panel.locator(".cell").last.click()
    outline = panel.locator(".kernel", has_text="k3_Conv_block2_conv").bounding_box()

    def is_inside(name):
        place = box(panel, name).bounding_box()
        return outline["y"] < place["y"] < outline["y"] + outline["height"]

    assert [is_inside(f"/block2/{name}/") for name in ("conv", "norm", "relu", "pool")] == [
        True,
        True,
        True,
        False,
    ]


def test_each_colouring_shows_its_own_figures(visit, write):
    page = visit(write(DIGITS / "digits.onnx", SEVEN, against="reference").path)
    panel = view(page, "Graph")
    figures = {
        "Time": r"[\d.]+ [µm]s",
        "Own error": r"1\d\d\.\d dB",
        "All error": r"1\d\d\.\d dB",
        "Memory": r"[\d.]+ KiB",
        "Format": "float32",
    }
    for title, figure in figures.items():
        panel.get_by_role("radio", name=title).check()
        expect(box(panel, "block1 to block2").locator(".figure")).to_have_text(
            re.compile(f"^{figure}$")
        )
    panel.get_by_role("radio", name="Memory").check()
    script = "rect => getComputedStyle(rect).fill"
    fills = {box(panel, name).locator("rect").evaluate(script) for name in ("/conv/", "/norm/")}
    assert len(fills) == 2


def test_the_format_is_that_of_the_weights(visit, write):
    g = Graph()
    weights = g.op("DequantizeLinear", g.constant(g.random([8, 8], np.int8)), g.constant(0.1, "f"))
    y = g.op("Cast", g.op("MatMul", g.input([1, 8]), weights), to=onnx.TensorProto.FLOAT16)
    panel = view(visit(write(g.model(y), g.feeds).path), "Graph")
    panel.get_by_role("radio", name="Format").check()
    assert panel.locator(".box.node .figure").all_text_contents() == ["int8", "float16"]
    panel.get_by_label("Shapes and constants").check()
    assert "n_t0 (DequantizeLinear)" in boxes(panel)


def test_a_search_unfolds_to_its_node(visit, write):
    page = visit(write(*stack()).path)
    panel = view(page, "Graph")
    page.get_by_role("combobox").fill("layer.3 add")
    page.keyboard.press("Enter")
    expect(box(panel, "/layer.3/fc/Add")).to_have_class(has_class("picked"))
    expect(box(panel, "/layer.3/fc/MatMul")).to_have_class(has_class("fused"))
    expect(box(panel, "/layer.3/fc/Add")).to_be_in_viewport()

    panel.get_by_role("searchbox").fill("relu")
    expect(panel.get_by_role("status")).to_have_text("4 nodes marked")
    for number in (0, 1):
        page.keyboard.press("Enter")
        expect(box(panel, f"/layer.{number}/Relu")).to_have_class(has_class("found"))


def test_a_node_leads_to_its_tensors_and_its_code(visit, digits):
    page = visit(digits)
    panel = view(page, "Graph")
    panel.locator(".cell").last.click()
    box(panel, "/block2/conv/Conv").click()
    story = page.locator("#story")
    expect(story).to_contain_text("block2.conv.weight")
    for title, text in {"Kernel IR": "gl.conv", "Assembly": "k3_Conv_block2_conv:"}.items():
        story.get_by_text(title).click()
        expect(story.get_by_label(title)).to_contain_text(text)


@pytest.mark.parametrize("title", ["Time", "Memory", "Ranges", "Error", "Nodes"])
def test_each_table_leads_back_to_the_graph(visit, write, title):
    page = visit(write(DIGITS / "digits.onnx", SEVEN, against="reference").path)
    view(page, title).get_by_role("button", name="Show in the graph").nth(1).click()
    expect(page.get_by_role("tab", selected=True)).to_have_text("Graph")
    name = page.locator("#story h2").text_content()
    expect(page.locator(".box.picked")).to_be_focused()
    assert page.locator(".box.picked").get_attribute("aria-label").startswith(name)


def test_the_keyboard_alone_will_do(visit, write):
    page = visit(write(*stack()).path)
    focused = page.locator(":focus")

    def press(*keys, reaching):
        for key in keys:
            page.keyboard.press(key)
        expect(focused).to_have_attribute("aria-label", re.compile(f"^{re.escape(reaching)}"))

    page.keyboard.press("7")
    page.get_by_role("radio", name="Time").focus()
    page.keyboard.press("ArrowRight")
    expect(page.get_by_role("radio", name="Memory")).to_be_checked()
    press(*["Tab"] * 8, reaching="input x0")
    press("ArrowDown", "ArrowRight", "ArrowRight", reaching="/stem/Abs")
    press("ArrowLeft", "ArrowLeft", reaching="stem")
    expect(focused).to_have_attribute("aria-expanded", "false")
    press("ArrowDown", "PageDown", "ArrowDown", "Enter", "ArrowDown", reaching="/layer.1/fc/MatMul")
    page.keyboard.press("Enter")
    expect(page.locator("#story h2")).to_have_text("/layer.1/fc/MatMul")
    press("Escape", reaching="/layer.1/fc/MatMul")
    width = focused.bounding_box()["width"]
    press("+", reaching="/layer.1/fc/MatMul")
    assert focused.bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.05)

    page.keyboard.press("8")
    page.get_by_role("tabpanel").locator("tbody tr").last.focus()
    press("g", reaching="/head/Softmax")


def test_names_stay_text(visit, write):
    model, feeds = hostile_model()
    model.graph.node[0].name = model.graph.node[2].name = f"/{HOSTILE.replace('/', '')}/<b>/x"
    other = onnx.ModelProto()
    other.CopyFrom(model)
    other.graph.node[1].op_type = "Exp"
    page = visit(write(model, feeds, against=other).path)
    panel = view(page, "Graph")
    panel.get_by_role("button", name="Unfold all").click()
    assert f"{HOSTILE} (Log)" in boxes(panel)
    assert [row["Node"] for row in rows(panel)] == [HOSTILE]
    expect(page.locator("img, svg b")).to_have_count(0)


def test_dynamo_metadata_gives_the_modules_and_the_source(visit, write):
    path = EXPORTS / "bert-dynamo.onnx"
    capture = np.load(EXPORTS / "bert.npz")
    arrays = [capture[name] for name in capture if name.startswith("#input:")]
    names = [one.name for one in glassine.InferenceSession(path).get_inputs()]
    page = visit(write(path, dict(zip(names, arrays, strict=False))).path)
    panel = view(page, "Graph")
    assert any(name.startswith("embeddings") or ".embeddings" in name for name in boxes(panel))
    assert len(boxes(panel)) < 20
    page.get_by_role("combobox").fill("softmax")
    page.keyboard.press("Enter")
    expect(page.locator("#story")).to_contain_text(re.compile(r"Source.*\.py:\d+"))
    expect(page.locator(".box.picked")).to_contain_text("Softmax")


def test_a_loop_and_a_branch_are_groups(visit, write):
    feeds = {"x": np.ones(3, np.float32), "trips": np.array(2), "flip": np.array(True)}
    panel = view(visit(write(LOOP, feeds).path), "Graph")
    assert "double (Add)" not in boxes(panel)
    box(panel, "Loop_0").click()
    box(panel, "If_1").click()
    assert {"double (Add)", "taken (Neg)", "untaken (Exp)"} <= set(boxes(panel))


def test_a_long_model_without_modules_folds_into_stretches(visit, write):
    g = Graph()
    tensors = [g.input([2])]
    for _ in range(600):
        tensors.append(g.op("Max", tensors[-1], tensors[g.rng.integers(len(tensors))]))
    page = visit(write(g.model(tensors[-1]), g.feeds, {"backend": "interp"}).path)
    panel = view(page, "Graph")
    assert boxes(panel)[1:3] == ["from n_t0, 100 nodes", "from n_t100, 100 nodes"]
    page.get_by_role("combobox").fill("n_t345")
    page.keyboard.press("Enter")
    expect(box(panel, "n_t345 (Max)")).to_be_in_viewport()


def test_two_models_stand_side_by_side(visit, write):
    model, feeds = stack(gain=1.5)
    page = visit(write(model, feeds, against=stack(extra=True)[0]).path)
    panel = view(page, "Graph")
    theirs, ours = panel.get_by_role("tree").all()
    assert [(row["Node"], row["Change"]) for row in rows(panel)] == [
        ("/layer.2/fc/MatMul", "changed"),
        ("/head/Identity", "removed"),
    ]
    assert "differs by up to" in rows(panel)[0]["Details"]
    for side in (theirs, ours):
        expect(box(side, "/layer.2/fc/MatMul")).to_have_class(has_class("faulty"))
    box(theirs, "/layer.2/fc/MatMul").click()
    expect(page.locator("#story")).to_contain_text("(6.0 dB)")

    panel.get_by_role("row", name="/head/Identity").click()
    expect(box(theirs, "/head/Identity")).to_contain_text("removed")
    assert "/head/Neg (Neg)" in boxes(ours)
    assert "/head/Identity (Identity)" not in boxes(ours)


def test_a_notebook_shows_the_graph(browser, write):
    report = write(parsed("(float[2] x) => (float[2] y) { y = Neg(x) }"), {"x": np.ones(2, "f")})
    page, errors = browser.new_page(), []
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.set_content(report._repr_html_())
    frame = page.frame_locator("iframe")
    box(frame, "Neg_0").click()
    expect(frame.locator("#story h2")).to_have_text("Neg_0")
    frame.get_by_role("tab", name="Time").click()
    expect(frame.get_by_role("tab", selected=True)).to_have_text("Time")
    assert errors == []
