#!/usr/bin/python3
"""Writes the generated pages of docs/reference, from the built program. The tests compare them.

Commands, flags, keys, types and defaults are those that `tranche --describe` prints. A key's
explanation is its comment in deploy/tranche.toml, and routes are those of the file that the server
routes by.
"""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
Json = dict[str, Any]


def as_text(text: str) -> str:
    """Outside code, Markdown would read meaning into a star or an angle bracket."""
    return re.sub(r"(`[^`]*`)|([*<])", lambda found: found[1] or "\\" + found[2], text)


def table(headings: list[str], rows: Iterable[list[str]]) -> list[str]:
    """One paragraph, or none if there are no rows."""
    lines = [
        "| " + " | ".join(as_text(cell).replace("|", "\\|") for cell in row) + " |" for row in rows
    ]
    head = ["| " + " | ".join(headings) + " |", "|---" * len(headings) + "|"]
    return ["\n".join(head + lines)] if lines else []


def link(heading: str, text: str = "") -> str:
    anchor = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
    return f"[{text or heading}](#{anchor})"


def page(title: str, source: str, paragraphs: Iterable[str]) -> str:
    notice = f"<!-- Made by scripts/reference.py. To change it, edit {source}. -->"
    return "\n\n".join([notice, f"# {title}", *filter(None, paragraphs)]) + "\n"


def option_row(option: Json) -> list[str]:
    names = ", ".join(filter(None, [option["short_name"], option["name"]]))
    written = " ".join(filter(None, [names, option["value"], "..." * option["repeats"]]))
    return [f"`{written}`" + " (required)" * option["required"], option["help"]]


def command_paragraphs(commands: list[Json]) -> Iterator[str]:
    program, *others = commands
    yield program["examples"]
    yield "These flags go before a command. With `--json` it prints [the API's](api.md) objects."
    yield from table(["Flag", "Means"], map(option_row, program["options"]))
    groups: dict[str, list[str]] = {}
    for command in others:
        if len(words := command["name"].split()) == 2:
            groups.setdefault(command["group"], []).append(link(command["name"], words[1]))
    yield from table(["For", "Commands"], ([name, ", ".join(it)] for name, it in groups.items()))
    common = {option["name"] for option in program["options"]}
    for command in others:
        yield "#" * len(command["name"].split()) + " " + command["name"]
        yield command["help"] + "." + "".join(f" Also `{it}`." for it in command["aliases"])
        yield command["examples"]
        own = [option for option in command["options"] if option["name"] not in common]
        yield from table(["Argument", "Means"], map(option_row, own))


def setting_row(name: str, value: str, comment: str, known: Json) -> list[str]:
    default = known["default"]
    is_example = comment.endswith("An example:")
    if default and (is_example or default.replace(" ", "") != value.replace(" ", "")):
        sys.exit(f"deploy/tranche.toml must give {name} its default, {default}")
    if not default and not is_example:
        sys.exit(f'{name} has no fixed default, so its comment must end with "An example:"')
    explanation = f"{comment} `{value}`" if is_example else comment
    return [f"`{name}`", known["type"], "" if is_example else f"`{value}`", explanation]


def setting_paragraphs(sample: str, settings: Json) -> Iterator[str]:
    yield (
        "The server reads /etc/tranche/tranche.toml, or the file of `tranche serve --config FILE`,"
        " when it starts. The demo and a server that is not root read only the latter."
        " Every key is optional, and an unknown key is an error."
        " `scheduler.half_life` is the key `half_life` under `[scheduler]`. On a cluster, see also"
        " the chart's [values.yaml](../../deploy/helm/tranche/values.yaml)."
    )
    left, prefix = dict(settings), ""
    rows: list[list[str]] = []
    headings = ["Key", "Type", "Default", "Means"]
    for comments, line in re.findall(r"(?m)((?:^# .*\n)*)^#?([\[a-z].*)", sample):
        comment = " ".join(each[2:] for each in comments.splitlines())
        if line.startswith("["):
            yield from [*table(headings, rows), f"## {line}", comment]
            rows, prefix = [], line.strip("[]") + "."
            continue
        key, value = line.split(" = ", 1)
        if prefix + key not in left:
            sys.exit(f"deploy/tranche.toml has {prefix}{key}, which the server does not read")
        rows.append(setting_row(prefix + key, value, comment, left.pop(prefix + key)))
    yield from table(headings, rows)
    if left:
        sys.exit(f"deploy/tranche.toml lacks {', '.join(left)}")


def type_of(schema: Json) -> str:
    if "$ref" in schema:
        return link(schema["$ref"].rpartition("/")[2])
    if "enum" in schema:
        return " or ".join(f"`{json.dumps(each)}`" for each in schema["enum"])
    if choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return (" and " if "allOf" in schema else " or ").join(map(type_of, choices))
    kinds = schema.get("type", "any")
    names = [kinds] if isinstance(kinds, str) else kinds
    inner = {"array": schema.get("items", {}), "object": schema.get("additionalProperties", {})}
    return " or ".join(f"{it} of {type_of(inner[it])}" if inner.get(it) else it for it in names)


def meaning_of(schema: Json) -> str:
    bounds = {
        "minimum": "At least {}.",
        "maximum": "At most {}.",
        "maxLength": "At most {} characters.",
        "maxItems": "At most {} items.",
        "default": "By default `{}`.",
    }
    words = [text.format(json.dumps(schema[key])) for key, text in bounds.items() if key in schema]
    if examples := schema.get("examples"):
        words.append("Such as " + ", ".join(f"`{json.dumps(each)}`" for each in examples) + ".")
    return " ".join([schema.get("description", ""), *words]).strip()


def field_rows(schema: Json, prefix: str = "") -> Iterator[list[str]]:
    for name, field in schema.get("properties", {}).items():
        mark = " (required)" * (name in schema.get("required", []))
        yield [f"`{prefix}{name}`{mark}", type_of(field), meaning_of(field)]
        yield from field_rows(field, f"{prefix}{name}.")
        yield from field_rows(field.get("items", {}), f"{prefix}{name}[].")


def body_paragraphs(label: str, body: Json) -> Iterator[str]:
    if not body.get("content"):
        yield f"{label}: {body['description']}"
    for media, content in body.get("content", {}).items():
        schema = content.get("schema", {})
        yield f"{label}: {type_of(schema) if media == 'application/json' else f'`{media}`'}."
        yield from table(["Field", "Type", "Means"], field_rows(schema.get("items", schema)))


def operation_paragraphs(operation: Json, parameters: list[Json]) -> Iterator[str]:
    yield as_text(" ".join(filter(None, [operation["summary"], operation.get("description")])))
    rows = (
        [
            f"`{it['name']}`" + " (required)" * it.get("required", False),
            it["in"],
            type_of(it["schema"]),
            meaning_of(it["schema"] | {key: it[key] for key in it.keys() & {"description"}}),
        ]
        for it in parameters
    )
    yield from table(
        ["Parameter", "In", "Type", "Means"], (r for r in rows if r[1] != "path" or r[3])
    )
    if "requestBody" in operation:
        yield from body_paragraphs("Send", operation["requestBody"])
    for status, response in operation["responses"].items():
        if status != "default":
            yield from body_paragraphs(f"Answer {status}", response)


def api_paragraphs(api: Json) -> Iterator[str]:
    def resolved(parameter: Json) -> Json:
        name = parameter.get("$ref", "").rpartition("/")[2]
        return dict(api["components"]["parameters"].get(name, parameter))

    yield (
        f"{api['info']['description']} Any refusal is an [Error](#error). [Using the API]"
        "(../guides/api.md) has examples, and `/v1/openapi.json` is this page as OpenAPI."
    )
    groups: dict[str, list[str]] = {}
    for path in sorted(api["paths"]):
        groups.setdefault(path.removeprefix("/v1").split("/")[1], []).append(path)
    yield " · ".join([*(link(f"/{name}", name) for name in groups), link("Objects")])
    for name, paths in groups.items():
        yield f"## /{name}"
        for path in paths:
            item = dict(api["paths"][path])
            shared = item.pop("parameters", [])
            for method, operation in item.items():
                yield f"### {method.upper()} {path}"
                parameters = [*shared, *operation.get("parameters", [])]
                yield from operation_paragraphs(operation, list(map(resolved, parameters)))
    yield "## Objects"
    for name, schema in sorted(api["components"]["schemas"].items()):
        yield from [f"### {name}", as_text(meaning_of(schema))]
        yield from table(["Field", "Type", "Means"], field_rows(schema)) or [type_of(schema)]


def pages(program: Path) -> dict[str, str]:
    """By their names in docs/reference."""
    described = json.loads(subprocess.check_output([program, "--describe"]))
    sample = (ROOT / "deploy/tranche.toml").read_text()
    api = json.loads((ROOT / "src/api/openapi.json").read_text())
    return {
        "cli.md": page(
            "Commands",
            "the command in src/cli, or src/cli/parser/examples.md",
            command_paragraphs(described["commands"]),
        ),
        "configuration.md": page(
            "Configuration",
            "deploy/tranche.toml",
            setting_paragraphs(sample, described["settings"]),
        ),
        "api.md": page("API routes", "src/api/openapi.json", api_paragraphs(api)),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "docs/reference"
    for name, text in pages(ROOT / "build/release/bin/tranche").items():
        (folder / name).write_text(text)
