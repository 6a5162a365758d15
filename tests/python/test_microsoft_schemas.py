"""Glassine's schemas of ONNX Runtime's own ops, against those of the installed ONNX Runtime."""

import re

import onnx
import pytest
from onnx import helper
from onnxruntime.capi import _pybind_state as runtime

import glassine

# At this opset ONNX has none of the ops that ONNX Runtime adds to its domain.
OPSET = 9
STANDARD = {s.name for s in onnx.defs.get_all_schemas_with_history() if s.since_version <= OPSET}
ATTRIBUTES = {"INT": 1, "INTS": [1], "FLOAT": 1.0, "FLOATS": [1.0], "STRING": "", "STRINGS": [""]}
# What the check against a schema says, as opposed to an op's own checks.
MISMATCH = re.compile(
    r"it has \d+ (in|out)puts|its input \w+ (is missing|cannot be)|element types differ|no such op"
    r"|it has no attribute|the attribute '\w+' (is missing|must be)"
)


def qualified(domain, name):
    return f"{domain}.{name}".lstrip(".")


SCHEMAS = {
    qualified(schema.domain, schema.name): schema
    for schema in runtime.get_all_operator_schema()
    if qualified(schema.domain, schema.name) in glassine.supported_ops()
    and schema.since_version == 1
    and (schema.domain == "com.microsoft" or (not schema.domain and schema.name not in STANDARD))
}
each_op = pytest.mark.parametrize("op", sorted(SCHEMAS))


def allowed_types(schema):
    return {c.type_param_str: list(c.allowed_type_strs) for c in schema.type_constraints}


def mismatch(schema, types=None, inputs=None, attributes=None, outputs=None):
    """What Glassine's schema has against a node. By default the node has all that it can have."""
    types = {name: allowed[0] for name, allowed in allowed_types(schema).items()} | (types or {})
    declared, names = [], []
    for index, formal in enumerate(schema.inputs):
        names.append(formal.name if inputs is None or index in inputs else "")
        dtype = types.get(formal.typeStr, formal.typeStr).removeprefix("tensor(").rstrip(")")
        code = getattr(onnx.TensorProto, dtype.upper())
        declared.append(helper.make_tensor_value_info(formal.name, code, [1]))
    values = {
        name: ATTRIBUTES[schema.attributes[name].type.name]
        for name in (schema.attributes if attributes is None else attributes)
    }
    results = [f"result{index}" for index in range(outputs or len(schema.outputs))]
    node = helper.make_node(schema.name, names, results, domain=schema.domain, **values)
    graph = helper.make_graph([node], "g", declared, [onnx.ValueInfoProto(name=results[0])])
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid("com.microsoft", 1)]
    try:
        glassine.InferenceSession(helper.make_model(graph, opset_imports=opsets), backend="interp")
    except glassine.ModelError as error:
        return MISMATCH.search(str(error)) and str(error)
    return None


def test_every_op_of_its_domain_is_onnx_runtimes():
    assert {op for op in glassine.supported_ops() if op.startswith("com.")} <= set(SCHEMAS)


@each_op
def test_the_same_inputs_attributes_and_outputs_are_allowed_and_required(op):
    schema = SCHEMAS[op]
    assert not mismatch(schema)
    assert mismatch(schema, outputs=len(schema.outputs) + 1)
    for name, attribute in schema.attributes.items():
        others = set(schema.attributes) - {name}
        assert bool(mismatch(schema, attributes=others)) == attribute.required, name
    for index, formal in enumerate(schema.inputs):
        others = set(range(len(schema.inputs))) - {index}
        is_required = formal.option.name != "Optional"
        assert bool(mismatch(schema, inputs=others)) == is_required, formal.name


@each_op
def test_every_type_that_a_cpu_kernel_takes_is_allowed(op):
    schema = SCHEMAS[op]
    for kernel in runtime.get_all_opkernel_def():
        if (kernel.domain, kernel.op_name) != (schema.domain, schema.name):
            continue
        for variable, types in kernel.type_constraints.items():
            for dtype in set(types) & set(allowed_types(schema).get(variable, [])):
                assert not mismatch(schema, {variable: dtype})
