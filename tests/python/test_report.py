"""`glassine report`, as Chromium shows it. Nothing here depends on how long anything takes."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from browsing import DIGITS, HOSTILE, LOOP, SEVEN, hostile_model, parsed, rows, view
from graphs import Graph
from playwright.sync_api import expect
from real_models import each

import glassine
from bench import models

pytest_plugins = ["browsing"]

VIEWS = ["Summary", "Time", "Memory", "Passes", "Ranges", "Error", "Graph", "Nodes"]


def command(*arguments):
    return subprocess.run(["glassine", "report", *arguments], capture_output=True, text=True)


def story_of(page, name):
    page.get_by_role("combobox").fill(name)
    page.keyboard.press("Enter")
    story = page.locator("#story")
    assert story.locator("h2").text_content() == name
    return story


def tour(page, stories=40):
    """Shows every view in each of its forms, every pass, and the first nodes' stories."""
    for title in VIEWS:
        panel = view(page, title)
        for row in panel.locator(".passes tbody tr").all():
            row.click()
            expect(panel.locator(".listing, .detail > div > .hint").first).to_be_visible()
        for option in [None, *panel.get_by_role("radio").all()]:
            if option:
                option.check()
            assert not re.search(r"undefined|NaN(%| ms| µs| G)|\[object", panel.inner_text())
            assert panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth"), title
    if nodes := rows(panel)[:stories]:
        panel.locator("tbody tr").first.click()
    for node in nodes:
        story = page.locator("#story")
        assert story.locator("h2").text_content() == node["Node"]
        assert not re.search(r"undefined|NaN(%| ms| µs| G)|\[object", story.inner_text())
        page.keyboard.press("]")


def test_every_view_fits_a_laptop(visit, digits):
    tour(visit(digits))


def test_time_sorts_searches_and_rolls_up(visit, digits):
    panel = view(visit(digits), "Time")
    kernels = glassine.inspect(DIGITS / "digits.onnx").kernels
    times = [float(row["ms"]) for row in rows(panel)]
    assert len(times) == len(kernels)
    assert times == sorted(times, reverse=True)
    expect(panel.locator("circle.mark").first).to_be_visible()

    panel.get_by_role("button", name="#").click()
    assert [int(row["#"]) for row in rows(panel)] == list(range(len(kernels)))[::-1]
    panel.get_by_role("searchbox").fill("BLOCK2 relu")
    assert [row["Node"] for row in rows(panel)] == ["/block2/conv/Conv"]

    panel.get_by_role("radio", name="Module").check()
    panel.get_by_label("Depth").fill("1")
    groups = {row["Module"]: int(row["Kernels"]) for row in rows(panel)}
    assert {"block1", "block2", "fc"} <= groups.keys()
    assert sum(groups.values()) == len(kernels)
    panel.get_by_role("row", name="block2").click()
    assert {row["Node"] for row in rows(panel)} == {"/block2/conv/Conv", "/block2/pool/MaxPool"}


def test_the_arena_is_that_of_the_inputs_sizes(visit, write):
    report = write(DIGITS / "digits.onnx", {"image": SEVEN["image"].repeat(5, axis=0)})
    panel = view(visit(report.path), "Memory")
    buffers = glassine.inspect(DIGITS / "digits.onnx", dims={"batch": 5}).memory.buffers
    shown = [(int(row["Offset"].replace(",", "")), int(row["First"])) for row in rows(panel)]
    assert sorted(shown) == sorted((buffer.offset, buffer.first) for buffer in buffers)
    expect(panel.locator("rect.mark")).to_have_count(len(buffers))


def test_a_pass_shows_only_what_it_changed(visit, digits):
    page = visit(digits)
    panel = view(page, "Passes")
    listed = re.findall(r"^  (\S+)$", glassine.list_passes(), re.MULTILINE)
    assert [row["Pass"] for row in rows(panel)] == ["import", *listed, "llvm"]
    panel.get_by_role("row", name="fold-batch-norm").click()
    expect(panel.locator(".removed", has_text="gl.map mul")).to_have_count(2)
    expect(panel.locator(".added, .removed").filter(has_text="gl.matmul")).to_have_count(0)
    panel.locator(".removed", has_text="gl.map mul").first.get_by_role("button").click()
    expect(page.locator("#story h2")).to_have_text("/block1/norm/BatchNormalization")


def test_a_comparison_keeps_both_sides_whole(visit, digits):
    page, rng = visit(digits), np.random.default_rng(0)
    for _ in range(100):
        before, after = (rng.integers(0, 12, rng.integers(30)).tolist() for _ in range(2))
        lines = page.evaluate("([a, b]) => compareLines(a, b)", [before, after])
        assert [a for a, _ in lines if a is not None] == list(range(len(before)))
        assert [b for _, b in lines if b is not None] == list(range(len(after)))
        kept = [(before[a], after[b]) for a, b in lines if None not in (a, b)]
        assert all(a == b for a, b in kept)
        assert bool(kept) == bool(set(before) & set(after))


def test_a_node_has_its_whole_story(visit, digits):
    story = story_of(visit(digits), "/block2/norm/BatchNormalization")
    name = "/block2/norm/BatchNormalization_output_0"
    [tensor] = glassine.InferenceSession(DIGITS / "digits.onnx").run([name], SEVEN)
    for text in ["block2.norm", "folded into the weights", "k3_Conv_block2_conv", "GFLOP/s"]:
        expect(story).to_contain_text(text)
    expect(story).to_contain_text(f"{tensor.min():.4g} to {tensor.max():.4g}")
    buffers = ["/block1/pool/MaxPool_output_0", "/block2/relu/Relu_output_0"]
    assert [row["Buffer"].removesuffix("peak") for row in rows(story)] == buffers
    codes = {"Kernel IR": "gl.conv", "Loop IR": "scf.for", "Assembly": "k3_Conv_block2_conv:"}
    for title, text in codes.items():
        story.get_by_text(title).click()
        expect(story.get_by_label(title)).to_contain_text(text)


@pytest.mark.parametrize("title", ["Time", "Memory", "Ranges"])
def test_a_mark_or_a_row_opens_its_node(visit, digits, title):
    page = visit(digits)
    panel = view(page, title)
    for target in [panel.locator(".mark").first, panel.locator("tbody tr").first]:
        target.click(force=True)
        expect(page.locator("#story")).to_be_visible()
        expect(panel.locator(".chosen").first).to_be_visible()
        page.get_by_role("button", name="Close").click()
        expect(panel.locator(".chosen")).to_have_count(0)


def test_the_keyboard_alone_will_do(visit, digits):
    page = visit(digits)
    heading, focused = page.locator("#story h2"), page.locator(":focus")

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(selector):
        for _ in range(30):
            press("Tab")
            if focused.evaluate("(element, selector) => element.matches(selector)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    press("Tab", "ArrowLeft")
    expect(page.get_by_role("tab", selected=True)).to_have_text("Nodes")
    tab_to("tbody tr")
    press("ArrowDown", "ArrowDown", "Enter")
    expect(heading).to_have_text("/block1/relu/Relu")
    press("]")
    expect(heading).to_have_text("/block1/pool/MaxPool")
    tab_to("summary")
    press("Enter")
    expect(page.get_by_label("Kernel IR")).to_contain_text("gl.pool")
    press("Escape")
    expect(heading).to_be_hidden()
    expect(focused).to_contain_text("/block1/relu/Relu")

    press("3")
    tab_to("svg")
    press("ArrowRight", "ArrowRight")
    expect(page.get_by_role("tabpanel").locator("figcaption")).to_contain_text("Relu_output_0")
    press("Enter")
    expect(heading).to_have_text("/block1/relu/Relu")

    press("/", *"argmax", "Enter")
    expect(heading).to_have_text("/ArgMax")
    press("4")
    expect(page.locator(".listing")).to_be_visible()
    tab_to(".listing")
    press("ArrowDown", "Enter")
    expect(heading).to_contain_text("/block1/")


def test_the_address_keeps_the_view_and_the_node(visit, digits):
    page = visit(digits)
    view(page, "Memory")
    story_of(page, "/fc/Gemm")
    other = visit(digits, "#" + page.url.split("#")[1])
    expect(other.get_by_role("tab", selected=True)).to_have_text("Memory")
    expect(other.locator("#story h2")).to_have_text("/fc/Gemm")
    page.go_back()
    expect(page.locator("#story")).to_be_hidden()
    expect(visit(digits, "#constructor/x").get_by_role("tab", selected=True)).to_have_text(VIEWS[0])


def test_the_theme_follows_the_system_and_the_button(visit, digits):
    page = visit(digits)
    light, dark = re.compile(r"rgb\(2\d\d,"), re.compile(r"rgb\([1-4]\d,")
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    expect(page.locator("body")).to_have_css("color", light)
    page.get_by_role("button", name="Light").click()
    expect(page.locator("body")).to_have_css("background-color", light)


def test_names_stay_text(visit, write):
    model, feeds = hostile_model()
    report = write(model, feeds, against="reference")
    assert "onerror=alert" not in Path(report.path).read_text()
    page = visit(report.path)
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator(".highlights")).to_contain_text(f"node '{HOSTILE}' (Log) makes nan")
    tour(page)
    assert [row["Node"] for row in rows(view(page, "Nodes"))] == [n.name for n in model.graph.node]
    expect(story_of(page, HOSTILE).locator("h2")).to_be_visible()
    expect(page.locator("img")).to_have_count(0)


def test_a_name_that_is_long_or_no_utf8_breaks_nothing(visit, write):
    g = Graph()
    model = g.model(g.op("Softmax", g.op("Relu", g.input([2]))))
    model.graph.node[0].name, model.graph.node[1].name = "bad??", "long" * 500
    tour(visit(write(model.SerializeToString().replace(b"bad??", b"bad\xff\xfe"), g.feeds).path))


def test_a_notebook_shows_tables_in_which_names_stay_text(browser, write, tmp_path):
    model, feeds = hostile_model()
    session, page = glassine.InferenceSession(model), browser.new_page()
    results = [
        session.inspect(),
        session.profile(feeds, runs=1),
        session.check_nan(feeds),
        session.diff(feeds),
        session.trace("op:Log", feeds),
        session.probe("op:Log", feeds),
        write(model, feeds),
        glassine.simplify(model, tmp_path / "<img src=x>.onnx"),
    ]
    for result in results:
        page.set_content(result._repr_html_())
        if not isinstance(result, glassine.Simplified):
            expect(page.get_by_role("cell", name=HOSTILE).first).to_be_visible()
        expect(page.locator("td").first).to_be_visible()
        expect(page.locator("img")).to_have_count(0)
    long = session.trace("op:MatMul", feeds)
    page.set_content(long._repr_html_())
    expect(page.get_by_text(f"lines: the first 100 of {len(long.lines)}")).to_be_visible()


def test_nans_and_float16_risks_are_marked(visit, write):
    model = parsed("""(float[4] x) => (float[4] weights, float[4] later, float[4] back)
        <float big = {5e4}, float[4] mask = {0, 0, 0, -3e38}, float small = {1e-7}> {
        [masking] masked = Add(x, mask)
        weights = Softmax(masked)
        [log] bad = Log(x)
        later = Exp(bad)
        [grow] large = Mul(x, big)
        root = Tanh(large)
        back = Mul(root, small)
    }""")
    report = write(model, {"x": np.array([1, -2, 3, 4], np.float32)})
    assert [(h.level, h.node) for h in report.highlights[:2]] == [
        ("error", "log"),
        ("warning", "grow"),
    ]
    page = visit(report.path)
    panel = view(page, "Ranges")
    assert {row["Tensor"]: row["Risk"] for row in rows(panel) if row["Risk"]} == {
        "bad": "first NaN",
        "later": "NaN",
        "large": "overflows float16",
        "masked": "mask or bound",
        "back": "below float16's normal range",
    }
    expect(panel.locator(".mark.error")).to_have_count(2)
    expect(story_of(page, "log")).to_contain_text("It makes nan at [1] of bad")


def test_the_error_view_starts_at_the_faulty_node(visit, write):
    model = onnx.load(DIGITS / "digits.onnx")
    [weight] = [one for one in model.graph.initializer if one.name == "block2.conv.weight"]
    values = onnx.numpy_helper.to_array(weight).copy()
    values[3] *= -1
    weight.CopyFrom(onnx.numpy_helper.from_array(values, weight.name))
    report = write(model, SEVEN, against=DIGITS / "digits.onnx")
    assert (report.highlights[0].level, report.highlights[0].node) == ("error", "/block2/conv/Conv")

    page = visit(report.path)
    page.get_by_role("button", name="Error →").first.click()
    panel = page.get_by_role("tabpanel", name="Error")
    worst, *others = rows(panel)
    assert (worst["Node"], worst["Verdict"]) == ("/block2/conv/Conv", "fault")
    assert {row["Verdict"] for row in others} == {"ok"}
    panel.locator(".mark.error").click()
    expect(page.locator("#story h2")).to_have_text("/block2/conv/Conv")
    expect(page.locator("#story")).to_contain_text(f"SQNR {worst['Own SQNR']} dB")
    tour(page, stories=6)


def test_a_sparse_reference_does_not_blame_one_node(write):
    model = parsed("(float[2] x) => (float[2] y) { e = Exp(x) y = Neg(e) }")
    x = np.ones(2, np.float32)
    report = write(model, {"x": x}, against={"y": x})
    assert "its cause is among the 2 nodes" in report.highlights[0].text


def test_the_command_compares_with_the_interpreter(visit, tmp_path):
    done = command(DIGITS / "digits.onnx", "--against", "reference", "-o", tmp_path / "r.html")
    assert done.returncode == 0
    panel = view(visit(tmp_path / "r.html"), "Error")
    expect(panel).to_contain_text("The run matches the float64 interpreter")
    assert {row["Verdict"] for row in rows(panel)} == {"ok", "not judged"}


def test_loops_and_branches(visit, write):
    x = np.array([1, -2, 3], np.float32)
    page = visit(write(LOOP, {"x": x, "trips": np.array(4), "flip": np.array(True)}).path)
    tour(page)
    every = np.outer([2, 4, 8, 16], x)
    text = f"-32 to 48, mean {every.mean():.4g}, std {every.std():.4g}, over 4 iterations"
    expect(story_of(page, "double")).to_contain_text(text)
    expect(story_of(page, "taken")).to_contain_text("-48 to 32")
    expect(story_of(page, "untaken")).to_contain_text("It did not run")
    heap = {
        row["Buffer"]: row["Size"] for row in rows(view(page, "Memory")) if row["Offset"] == "heap"
    }
    assert heap["w"] == "12 B"


@pytest.mark.parametrize(
    "graph",
    [
        "(float[n] x) => (float[n] x) {}",
        "(float[n] x) => (int64[1] y) { y = Shape(x) }",
        "(float[n] x) => (float[0] y) <int64[1] z = {0}> { y = Slice(x, z, z) }",
        "(float[n] x) => (string[n] y) { y = Cast<to = 8>(x) }",
        "(float[n] x) => (seq(float[n]) y) { y = SequenceConstruct(x, x) }",
    ],
)
def test_a_model_with_little_to_show(visit, write, graph):
    tour(visit(write(parsed(graph), {"x": np.ones(2, np.float32)}).path))


def test_a_variant_is_shown_as_it_ran(visit, write):
    model = parsed("(float[2, 3] x, int64[1] axes) => (float[?, ?] y) { y = ReduceSum(x, axes) }")
    page = visit(write(model, {"x": np.ones([2, 3], np.float32), "axes": np.array([1])}).path)
    expect(page.get_by_role("tabpanel")).to_contain_text("the value of 'axes' is compiled in")
    assert {row["Tensor"]: row["Type"] for row in rows(view(page, "Ranges"))}[
        "y"
    ] == "float32[2, 1]"


@pytest.mark.parametrize("options", [{"opt_level": 0}, {"backend": "interp"}], ids=str)
def test_other_engines(visit, write, options):
    page = visit(write(DIGITS / "digits.onnx", SEVEN, options).path)
    tour(page, stories=3)
    assert ("Nothing was timed" in view(page, "Time").inner_text()) == ("backend" in options)


def test_a_run_that_fails_still_has_its_page(visit, tmp_path):
    model, path = tmp_path / "m.onnx", tmp_path / "r.html"
    graph = """(float[3] x, int64[1] i) => (float[1] y) {
        soft = Softmax(x)
        [pick] y = Gather(soft, i)
    }"""
    onnx.save(parsed(graph), model)
    done = command(model, "-i", "x=[1, 2, 3]", "-i", "i=[7]", "-o", path, "--json")
    assert done.returncode == 2
    assert "error: node 'pick'" in done.stderr
    first = json.loads(done.stdout)["highlights"][0]
    assert (first["level"], first["node"]) == ("error", "pick")
    page = visit(path)
    expect(page.locator(".highlights .error").first).to_contain_text("The run failed")
    assert "soft" in [row["Tensor"] for row in rows(view(page, "Ranges"))]
    tour(page)


def test_the_command_tells_readers_of_made_up_inputs(visit, tmp_path):
    done = command(DIGITS / "digits.onnx", "--dim", "batch=2", "-o", tmp_path / "r.html")
    assert (done.returncode, done.stdout[:5]) == (0, "wrote")
    page = visit(tmp_path / "r.html")
    expect(page).to_have_title("digits.onnx: Glassine report")
    expect(page.get_by_role("tabpanel")).to_contain_text("'image' is float32[2, 1, 8, 8], random")


def test_a_refused_report_loses_nothing(tmp_path):
    model, old = Path(shutil.copy(DIGITS / "digits.onnx", tmp_path)), tmp_path / "old.html"
    old.write_text("old")
    library = glassine.compile(model, tmp_path / "libm.so").library
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, message in [
        ([model], "name the page with -o"),
        ([model, "-o", model], "it is part of the model"),
        ([model, "-o", tmp_path / "no" / "r.html"], "No such file or directory"),
        ([model, "-o", old, "-i", "[1]"], "input 'image'"),
        ([model, "-o", old, "--runs", "0"], "at least one run"),
        ([model, "-o", old, "--rtol", "1"], "add --against"),
        ([DIGITS / "digits.onnx", "--against", model, "-o", model], "it is part of the model"),
        ([library, "-o", old], "give the .onnx file instead"),
    ]:
        done = command(*arguments)
        assert (done.returncode, done.stdout) == (2, "")
        assert message in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@each("minilm", "bert")
def test_a_real_model_makes_a_small_page(visit, tmp_path, name):
    path = tmp_path / "r.html"
    assert command(models.fetch(name), "--runs", "1", "-o", path).returncode == 0
    assert path.stat().st_size < 10e6
    page = visit(path)
    tour(page, stories=3)
    panel = view(page, "Nodes")
    shown = len(rows(panel))
    panel.get_by_role("button", name="Show more").click()
    assert len(rows(panel)) == 2 * shown


def test_a_quantised_model_shows_error_against_time_saved(visit, write, tmp_path):
    model = onnx.load(DIGITS / "digits.onnx")
    next(node for node in model.graph.node if node.op_type == "Gemm").name = HOSTILE
    noise = np.random.default_rng(0).normal(0, 0.1, (12, 1, 1, 8, 8))
    samples = [{"image": SEVEN["image"] + one} for one in noise]
    glassine.quantize(model, tmp_path / "int8.onnx", samples, weights="int8")
    page = visit(
        write(tmp_path / "int8.onnx", SEVEN, against=DIGITS / "digits.onnx").path, "#error"
    )
    drawing = page.get_by_role("application", name="Error against time saved")
    expect(drawing.locator("circle.mark")).to_have_count(3)
    drawing.press("End")
    expect(page.locator("figcaption").first).to_contain_text(f"{HOSTILE} is ")
    expect(page.get_by_role("columnheader", name="At outputs")).to_be_visible()


def test_ranges_and_errors_are_over_all_samples(visit, tmp_path):
    model, folder = tmp_path / "m.onnx", tmp_path / "samples"
    onnx.save(parsed("(float[n] x) => (float[n] y) { [log] y = Log(x) }"), model)
    folder.mkdir()
    for number, values in enumerate([[1, 2], [-1, 4, 8], [16]]):
        np.savez(folder / f"run_{number}.npz", x=np.array(values, np.float32))
    done = command(model, "--samples", folder, "--against", "reference", "-o", tmp_path / "r.html")
    assert "stop being finite on sample 'run_1.npz': node 'log'" in done.stdout
    page = visit(tmp_path / "r.html")
    expect(page.get_by_role("tabpanel")).to_contain_text("over 3 samples")
    story = story_of(page, "log")
    expect(story).to_contain_text("-1 to 16, mean 5,")
    expect(story).to_contain_text(re.compile(r"Worst sample\s*run_\d.npz"))


def test_a_report_takes_an_iterator_that_reuses_its_array(visit, write):
    def samples():
        x = np.zeros(2, np.float32)
        for value in (3, 9, 6):
            x[:] = value
            yield {"x": x}

    report = write(
        parsed("(float[2] x) => (float[2] y) { [flip] y = Neg(x) }"), None, samples=samples()
    )
    expect(story_of(visit(report.path), "flip")).to_contain_text("-9 to -3, mean -6,")
