import pytest
from support.sources import PLAIN


@pytest.mark.parametrize(
    ("typed", "meant"), [("1.0", "1.0"), ("v1.1", "1.1.3"), ("2", "2.0.post1"), ("1", None)]
)
def test_the_start_of_a_version_is_enough_where_only_one_has_it(project, typed, meant):
    path = project.recipe(PLAIN)
    table = path.read_text()
    path.write_text(
        "".join(
            table.replace('"1.0"', f'"{v}"')
            for v in ("1.0", "1.0.1", "1.1.3", "1.10.0", "2.0.post1")
        )
    )
    if meant:
        assert project.ok("plan:hello", "--version", typed, "--json").json["version"] == meant
    else:
        assert "has no version 1;" in project.fails("plan:hello", "--version", typed)
