"""Small models for the clients of ONNX Runtime's interfaces."""

import onnx
from onnx import parser

HEADER = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3, "com.microsoft": 1, "my": 1]>'
GRAPHS = {
    "affine": """(float[n, 2] x, float[2] bias) => (float[n, 2] y, float total)
        <float[2] bias = {0.5, -1}> {
            twice = Add(x, x)
            y = Add(twice, bias)
            total = ReduceSum<keepdims = 0>(y)
        }""",
    "strings": "(string[n] x) => (string[n] y) { y = StringConcat(x, x) }",
    "sequences": """(seq(float[k]) x) => (seq(float[k]) y, float[m] joined) {
            joined = ConcatFromSequence<axis = 0>(x)
            y = SequenceInsert(x, joined)
        }""",
    "maps": """(float[n, 2] x) => (seq(map(int64, float)) y) {
            y = ai.onnx.ml.ZipMap<classlabels_int64s = [3, 8]>(x)
        }""",
    "optional": """(optional(float[2]) x) => (int64 y) {
            has = OptionalHasElement(x)
            y = Cast<to = 7>(has)
        }""",
    "gather": """(int64[n] x) => (float[n] y) <float[3] table = {1, 2, 3}> {
            [lookup] y = Gather(table, x)
        }""",
    "log": "(float[n] x) => (float[n] y) { [logarithm] y = Log(x) }",
    "loop": """(int64 x) => (float y) <float start = {0}, bool yes = {1}> {
            y = Loop(x, yes, start)
            <body = step (int64 i, bool go, float old) => (bool on, float new) {
                on = Identity(go)
                one = Constant<value_float = 1.0>()
                new = Add(old, one)
            }>
        }""",
    # Neither engine has the first op, and only ONNX Runtime has the second.
    "unknown": "(float[n] x) => (float[n] y) { [mystery] y = my.Mystery(x) }",
    "refused": "(float[2, 2] x) => (float[2, 2] y) { [invert] y = com.microsoft.Inverse(x) }",
}


def model(name):
    proto = parser.parse_model(f"{HEADER} {name}_graph {GRAPHS[name]}")
    proto.producer_name, proto.domain, proto.model_version = "tests", "org.example", 3
    proto.doc_string, proto.graph.doc_string = "A model.", "A graph."
    onnx.helper.set_model_props(proto, {"labels": "a,b", "empty": ""})
    return proto


def write_all(folder):
    for name in GRAPHS:
        onnx.save(model(name), folder / f"{name}.onnx")
    return folder
