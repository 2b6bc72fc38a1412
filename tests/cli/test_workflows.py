import re
import shutil

import pytest
from support.project import CHECKOUT

from winwheels.cli.development import lint_workflows

WORKFLOWS = CHECKOUT / ".github" / "workflows"
TEXT = "".join(path.read_text(encoding="utf-8") for path in WORKFLOWS.glob("*.yml"))


@pytest.mark.builds
@pytest.mark.parametrize(
    ("sound", "wrong", "passes"),
    [
        ("", "", True),
        ("needs.plan.outputs.matrix", "needs.plan.outputs.matrx", False),  # actionlint's
        ('"$GITHUB_OUTPUT"', "$GITHUB_OUTPUT", False),  # shellcheck's
        ("persist-credentials: false", "fetch-depth: 1", False),  # zizmor's
    ],
)
def test_the_linters_pass_our_workflows_and_no_spoilt_one(tmp_path, sound, wrong, passes):
    for name in (".github", ".ci"):
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    (tmp_path / ".git").mkdir()
    release = tmp_path / ".github/workflows/release.yml"
    release.write_text(release.read_text().replace(sound, wrong))
    assert (lint_workflows(tmp_path) == 0) == passes


def test_every_action_is_pinned_by_commit():
    actions = re.findall(r"uses: (?!\./)(\S+)", TEXT)
    assert actions and [one for one in actions if not re.search("@[0-9a-f]{40}$", one)] == []
