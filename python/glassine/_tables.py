"""Results as HTML tables, for notebooks."""

import dataclasses
import html
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

#: Notebooks keep their outputs, and a model may have thousands of kernels.
MAX_ROWS = 100
MAX_ITEMS = 8


class Tabular:
    """A dataclass that a notebook shows as tables: its plain fields, and then each other one."""

    def _repr_html_(self) -> str:
        return f"<div>{_tables(type(self).__name__, _fields(self))}</div>"


def table(title: str, headings: Sequence[str], rows: Sequence[Iterable[object]]) -> str:
    """All that it is given is shown as text."""

    def row(tag: str, cells: Iterable[object]) -> str:
        style = "text-align: left; white-space: pre-wrap"
        texts = (html.escape(_text(cell)) for cell in cells)
        return (
            "<tr>" + "".join(f'<{tag} style="{style}">{text}</{tag}>' for text in texts) + "</tr>"
        )

    if len(rows) > MAX_ROWS:
        title += f": the first {MAX_ROWS} of {len(rows)}"
    head = f"<thead>{row('th', headings)}</thead>" if headings else ""
    body = "".join(row("td", cells) for cells in rows[:MAX_ROWS])
    # The classes keep Jupyter from reading a name with dollar signs as mathematics.
    return (
        '<table class="tex2jax_ignore mathjax_ignore">'
        f'<caption style="caption-side: top; text-align: left">{html.escape(title)}</caption>'
        f"{head}<tbody>{body}</tbody></table>"
    )


def _fields(record: Any) -> dict[str, object]:  # noqa: ANN401 (any dataclass)
    return {f.name: getattr(record, f.name) for f in dataclasses.fields(record) if f.repr}


def _tables(title: str, fields: Mapping[str, object]) -> str:
    plain, others = [], ""
    for name, value in fields.items():
        if dataclasses.is_dataclass(value):
            others += _tables(name, _fields(value))
        elif isinstance(value, list) and value and dataclasses.is_dataclass(value[0]):
            rows = [_columns(item) for item in value]
            headings = list(dict.fromkeys(heading for row in rows for heading in row))
            others += table(name, headings, [map(row.get, headings) for row in rows])
        elif isinstance(value, dict) and value:
            others += table(name, (), list(value.items()))
        elif value is not None:
            plain.append((name, "none" if value in ([], {}) else value))
    return (table(title, (), plain) if plain else "") + others


def _columns(record: object, prefix: str = "") -> dict[str, object]:
    """The fields that have values. Those of a nested dataclass are columns too."""
    columns: dict[str, object] = {}
    for name, value in _fields(record).items():
        if dataclasses.is_dataclass(value):
            columns |= _columns(value, f"{prefix}{name}.")
        elif value is not None:
            columns[prefix + name] = value
    return columns


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, list | tuple):
        rest = [f"and {len(value) - MAX_ITEMS} more"] if len(value) > MAX_ITEMS else []
        return ", ".join(["?" if v is None else _text(v) for v in value[:MAX_ITEMS]] + rest)
    if dataclasses.is_dataclass(value):
        return " ".join(f"{name}={_text(item)}" for name, item in _columns(value).items())
    return "" if value is None else str(value)
