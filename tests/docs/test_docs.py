import json
import re
import runpy
import tomllib

import pytest
from support.project import CHECKOUT

from winwheels.cli.graph import VERBS
from winwheels.cli.verb import Parser

DOCS = CHECKOUT / "docs"


def test_generated_pages_are_fresh():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    assert [
        name for name, text in pages.items() if (DOCS / name).read_text(encoding="utf-8") != text
    ] == []


@pytest.mark.builds  # jsonschema has a compiled part that Wine 8 cannot load
def test_the_schema_takes_our_recipes_and_refuses_a_wrong_key():
    import jsonschema

    schema = json.loads((DOCS / "recipe.schema.json").read_text())
    for path in CHECKOUT.glob("recipes/*/recipe.toml"):
        jsonschema.validate(tomllib.loads(path.read_text()), schema)
    with pytest.raises(jsonschema.ValidationError, match="sorces"):
        jsonschema.validate({"versions": {"1": {"sorces": []}}}, schema)


def test_every_command_and_flag_is_documented():
    words = set()
    for verb in filter(None, (form for one in VERBS for form in (one, one.with_recipe))):
        verb.declare(parser := Parser(add_help=False))
        words |= {verb.name, *parser._option_string_actions}
    page = (DOCS / "commands.md").read_text(encoding="utf-8")
    assert [word for word in sorted(words) if not re.search(rf"[` \[]{word}\b(?!-)", page)] == []


def test_links_to_headings_lead_somewhere():
    broken = []
    for page in [*CHECKOUT.glob("*.md"), *DOCS.glob("*.md")]:
        text = page.read_text(encoding="utf-8")
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", text):
            target = (page.parent / (file or page.name)).read_text(encoding="utf-8")
            headings = re.findall(r"(?m)^#+ (.+)", target.lower())
            if anchor not in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in headings]:
                broken.append((page.name, file, anchor))
    assert broken == []


def test_the_architecture_names_every_package():
    page = (DOCS / "architecture.md").read_text(encoding="utf-8")
    packages = [path.parent.name for path in CHECKOUT.glob("src/winwheels/*/**/__init__.py")]
    assert packages and [name for name in packages if f"{name}/`" not in page] == []


def test_links_between_pages_lead_somewhere():
    pages = [*CHECKOUT.glob("*.md"), *DOCS.glob("*.md")]
    links = [
        (page, target)
        for page in pages
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert (
        links
        and [(page.name, target) for page, target in links if not (page.parent / target).exists()]
        == []
    )
