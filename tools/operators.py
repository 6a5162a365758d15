"""Prints docs/operators.md: ./dev exec python tools/operators.py > docs/operators.md"""

import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path

import onnx

import glassine

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
import onnx_suite

INTRODUCTION = f"""\
# Operators

To learn whether Glassine runs an operator, look for it under [Supported](#supported), or call
`glassine.supported_ops()` in Python. [Models](models.md) says how types, control flow and irregular
ops behave.

`tools/operators.py` makes this page from the importer's table and from the backend tests of onnx
{onnx.__version__}. `./dev test` runs each of those tests compiled at `-O2` and in the interpreter.
"""
LEGEND = "`Add (8/8)` means that ONNX has 8 tests of Add alone, and that 8 of them pass.\n"


def qualified(domain: str, op: str) -> str:
    return op if domain in ("", "ai.onnx") else f"{domain}.{op}"


def paragraph(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def results_by_set(failures: dict[str, str]) -> str:
    lines = ["| Set | Tests | Pass |", "|---|--:|--:|"]
    for kind in onnx_suite.SETS:
        names = [case.name for case in onnx_suite.cases(kind)]
        passed = sum(name not in failures for name in names)
        lines.append(f"| `{'light' if kind == 'real' else kind}` | {len(names)} | {passed} |")
    return "\n".join(lines) + "\n"


def failures_by_reason(failures: dict[str, str]) -> str:
    counts = Counter(failures.values())
    rows = [f"| {count} | {reason} |" for reason, count in counts.most_common()]
    return "\n".join(["| Tests | Why each fails |", "|--:|---|", *rows]) + "\n"


def node_results(failures: dict[str, str]) -> dict[str, list[bool]]:
    """Whether each test of one op alone passes. Others test an op through its expansion."""
    results = defaultdict(list)
    for case in onnx_suite.cases("node"):
        nodes = onnx_suite.model_of(case).graph.node
        ops = {qualified(node.domain, node.op_type) for node in nodes} - {"Constant"}
        if len(ops) <= 1:
            results[min(ops, default="Constant")].append(case.name not in failures)
    return results


def main() -> None:
    failures, supported = onnx_suite.known_failures(), set(glassine.supported_ops())
    results = node_results(failures)
    standard = {qualified(schema.domain, schema.name) for schema in onnx.defs.get_all_schemas()}
    by_domain = defaultdict(list)
    for name in sorted(supported):
        domain, _, op = name.rpartition(".")
        tests = results.get(name)
        by_domain[domain].append(f"{op} ({sum(tests)}/{len(tests)})" if tests else op)

    parts = [INTRODUCTION, results_by_set(failures), failures_by_reason(failures)]
    parts += ["## Refused\n", paragraph(", ".join(sorted(standard - supported)) + ".")]
    parts += ["## Supported\n", LEGEND]
    for domain, ops in sorted(by_domain.items()):
        # A no-break space keeps each count beside its op while the text is wrapped.
        listed = ", ".join(op.replace(" ", "\xa0") for op in ops) + "."
        parts += [f"### {domain or 'ai.onnx'}\n", paragraph(listed).replace("\xa0", " ")]
    print("\n".join(parts), end="")


if __name__ == "__main__":
    main()
