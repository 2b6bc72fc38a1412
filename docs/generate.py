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

DOCS = Path(__file__).parent
_MADE = "<!-- Made by docs/generate.py. Change its sources, not this file. -->\n"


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
    yield "Search this page for your error's text, or let `doit explain LOG` do it."
    yield "\n## Errors in logs"
    for cause in knowledge().cause:
        examples = "\n".join(cause.examples)
        yield f"\n### {cause.title}\n\n```text\n{examples}\n```\n"
        yield f"{cause.cause}\n\n**Fix:** {cause.fix}"
    yield "\n## Findings of `inspect` and the audit\n"
    yield "| Code | Severity | Meaning | Fix |\n| --- | --- | --- | --- |"
    for code, rule in rules().findings.items():
        yield f"| `{code}` | {rule.severity} | {rule.means} | {rule.fix} |"


def pages() -> dict[str, str]:
    return {
        "recipe.schema.json": json.dumps(msgspec.json.schema(Recipe), indent=2) + "\n",
        "manifest.schema.json": json.dumps(msgspec.json.schema(Manifest), indent=2) + "\n",
        "keys.md": "\n".join(_keys()) + "\n",
        "troubleshooting.md": "\n".join(_troubleshooting()) + "\n",
    }


if __name__ == "__main__":
    for name, text in pages().items():
        (DOCS / name).write_bytes(text.encode())
