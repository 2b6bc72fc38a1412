"""Writes the pages that are made from the product's models and data. A test keeps them fresh."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from winwheels.audit.findings import rules
from winwheels.explain.patterns import knowledge
from winwheels.formats.manifest import Manifest
from winwheels.formats.recipe import Recipe
from winwheels.formats.toolchain import ToolchainFile
from winwheels.planning import status

DOCS = Path(__file__).parent
_MADE = "<!-- Made by docs/generate.py. Change its sources, not this file. -->\n"
_TABLE_START = "<!-- Made by docs/generate.py from recipes/status.toml. -->"
_TABLE_END = "<!-- End of the generated table. -->"


def _type(schema: dict[str, Any]) -> str:
    if choices := schema.get("anyOf"):
        return " or ".join(_type(one) for one in choices if one.get("type") != "null")
    if "enum" in schema:
        return ", ".join(f"`{value}`" for value in schema["enum"])
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2].lower()
        return f"[{name}](#{name})"
    if schema["type"] == "array":
        return f"list of {_type(schema['items'])}"
    return {"object": "table"}.get(schema["type"], schema["type"])


def _keys() -> Iterator[str]:
    yield f"{_MADE}\n# Keys of recipes and toolchains\n"
    yield "[recipes.md](recipes.md) explains how they work together."
    yield "Editors can check a recipe against [recipe.schema.json](recipe.schema.json)."
    tables = msgspec.json.schema_components([Recipe, ToolchainFile])[1]
    common = tables["Recipe"]["properties"].keys() & tables["When"]["properties"].keys()
    sections = {"Recipe": "Recipe", "Settings": "When", "Version": "Version", "When": "When"}
    sections |= {name: name for name in ("Source", "Need", "Acceptance")}
    for title, name in (sections | {"Toolchain": "ToolchainFile"}).items():
        about = tables[name]["description"]
        if title == "Settings":
            about = "These stand at the top of a recipe, in a version, or in a `when` block."
        yield f"\n## {title}\n\n{about}\n\n| Key | Type | Meaning |\n| --- | --- | --- |"
        for key, schema in tables[name]["properties"].items():
            if name not in ("Recipe", "Version", "When") or (key in common) == (
                title == "Settings"
            ):
                described = next(
                    s for s in (schema, *schema.get("anyOf", ())) if "description" in s
                )
                yield f"| `{key}` | {_type(schema)} | {described['description']} |"


def _troubleshooting() -> Iterator[str]:
    yield f"{_MADE}\n# Troubleshooting\n"
    yield "Search this page for your error's text, or let `winwheels explain LOG` do it."
    yield "\n## Errors in logs\n"
    yield "| Error | Cause | Fix |\n| --- | --- | --- |"
    for cause in knowledge().cause:
        error = f"**{cause.title}**"
        for example in cause.examples:
            error += f"<br>`` {' '.join(example.split())} ``"
        yield f"| {error} | {cause.cause} | {cause.fix} |"
    yield "\n## Findings of `inspect` and the audit\n"
    yield "| Code | Severity | Meaning | Fix |\n| --- | --- | --- | --- |"
    for code, rule in rules().findings.items():
        yield f"| `{code}` | {rule.severity} | {rule.means} | {rule.fix} |"


def _runs() -> Iterator[str]:
    yield "| Recipe | Toolchain | Level | Proof | Unproved |\n| --- | --- | --- | --- | --- |"
    for run in status.runs():
        recipe = f"{run.recipe} {', '.join(run.versions)}"
        if run.scope:
            recipe += f" ({run.scope})"
        tools = f"`{run.toolchain}`"
        if run.cuda:
            tools += f", CUDA {run.cuda}"
        yield f"| {recipe} | {tools} | {run.level} | {run.proof} | {run.unproved} |"


def _status() -> str:
    """The handwritten page, with a fresh table between its two markers."""
    page = (DOCS / "status.md").read_text(encoding="utf-8")
    before, rest = page.split(_TABLE_START)
    _, after = rest.split(_TABLE_END)
    table = "\n".join(_runs())
    return f"{before}{_TABLE_START}\n\n{table}\n\n{_TABLE_END}{after}"


def pages() -> dict[str, str]:
    texts = {
        "recipe.schema.json": json.dumps(msgspec.json.schema(Recipe), indent=2) + "\n",
        "manifest.schema.json": json.dumps(msgspec.json.schema(Manifest), indent=2) + "\n",
        "keys.md": "\n".join(_keys()) + "\n",
        "troubleshooting.md": "\n".join(_troubleshooting()) + "\n",
        "status.md": _status(),
    }
    # The product's messages say `doit`, and are given the name that the user typed as they print.
    return {name: text.replace("`doit ", "`winwheels ") for name, text in texts.items()}


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_bytes(text.encode())
