"""A Sphinx extension that generates the reference from the code, and the sidebar from the README.

A line "Generated from [`NAME`](PATH)." links to the source in the repository. In the site, the
options, keys or signature of NAME replace it. Further names on that line select a class's members.
"""

import inspect
import re
from collections.abc import Callable
from importlib import import_module
from typing import Any

import docstring_parser
import msgspec
from cyclopts.docs.markdown import generate_markdown_docs
from msgspec import inspect as schema
from sphinx.application import Sphinx

from mstm_tf.cli import COMMANDS, _create_app

_SOURCE_LINE = re.compile(
    r"^Generated from \[`(\w+)`\]\([./]*(mstm_tf/[\w/]+)\.py\)((?:.+\n?)+)", re.MULTILINE
)
_SCALAR_NAMES = {
    schema.BoolType: "boolean",
    schema.FloatType: "number",
    schema.IntType: "integer",
    schema.StrType: "text",
}


def setup(app: Sphinx) -> None:
    """Register the extension."""
    app.connect("source-read", _expand_source)


def _expand_source(app: Sphinx, page_name: str, source: list[str]) -> None:
    source[0] = _SOURCE_LINE.sub(_format_object, source[0])
    if page_name == app.config.root_doc:
        source[0] += _format_sidebar(source[0].partition("## Manual")[2])


def _format_sidebar(table: str) -> str:
    """Return a hidden toctree for each row of `table`, whose first cell is the caption."""
    toctrees = []
    for caption, links in re.findall(r"(?m)^\| (\w.*?) \|(.*)", table):
        entries = [f"{t} <{path}>" for t, path in re.findall(r"\[(.*?)\]\(([^)]*)\.md\)", links)]
        if entries:
            toctrees += ["", "```{toctree}", ":hidden:", f":caption: {caption}", *entries, "```"]
    return "\n".join(toctrees)


def _format_object(match: re.Match[str]) -> str:
    name, path, remainder = match.groups()
    module_name = path.replace("/", ".")
    value = getattr(import_module(module_name), name)
    if name in COMMANDS:
        return _format_command(value)
    if isinstance(value, msgspec.StructMeta):
        return _format_keys(value)
    directive = "autoclass" if inspect.isclass(value) else "autofunction"
    lines = [f".. {directive}:: {module_name}.{name}"]
    if members := re.findall(r"`(\w+)`", remainder):
        lines.append(f"   :members: {', '.join(members)}")
    return "\n".join(["```{eval-rst}", *lines, "```\n"])


def _format_command(command: Callable[..., Any]) -> str:
    app = _create_app(f"mstm {command.__name__}")
    app.default(command)
    text = generate_markdown_docs(app, generate_toc=False, no_root_title=True)
    returns = docstring_parser.parse(command.__doc__).returns
    return f"{text}\n\n**Python result**: {returns.description}\n" if returns else text


def _format_keys(struct: type[msgspec.Struct]) -> str:
    """Return a table of the keys that `struct` declares, without inherited ones.

    Raises:
        KeyError: Its docstring does not describe a key.
    """
    descriptions = {
        attribute.arg_name: " ".join(attribute.description.split())
        for attribute in docstring_parser.parse(struct.__doc__).params
    }
    rows = ["| Key | Value | Meaning |", "|---|---|---|"]
    for field in schema.type_info(struct).fields:
        if field.name not in inspect.get_annotations(struct):
            continue
        if field.name not in descriptions:
            raise KeyError(f"the docstring of {struct.__name__} lacks the attribute {field.name}")
        value = _format_type(field.type)
        if field.required:
            value += "; required"
        elif isinstance(field.default, str | int | float):
            value += f"; default `{msgspec.json.encode(field.default).decode()}`"
        rows.append(f"| `{field.encode_name}` | {value} | {descriptions[field.name]} |")
    return "\n".join(rows) + "\n"


def _format_type(type_info: schema.Type) -> str:
    """Describe a key's type in TOML's terms."""
    match type_info:
        case schema.UnionType(types=types):
            names = (_format_type(t) for t in types if not isinstance(t, schema.NoneType))
            return " or ".join(dict.fromkeys(names)).replace("number or text", "formula")
        case schema.LiteralType(values=values):
            return " or ".join(f'`"{value}"`' for value in values)
        case schema.TupleType(item_types=item_types):
            return f"[{', '.join(map(_format_type, item_types))}]"
        case schema.ListType(item_type=item_type):
            return f"[{_format_type(item_type)}, …]"
        case schema.DictType(key_type=schema.LiteralType(values=keys), value_type=value_type):
            return f"{_format_type(value_type)}, for any of {', '.join(f'`{k}`' for k in keys)}"
        case schema.DictType(value_type=value_type):
            return f"{_format_type(value_type)}, by name"
        case schema.StructType():
            return "table"
    return _SCALAR_NAMES.get(type(type_info), "any")
