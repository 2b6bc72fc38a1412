"""What a setuptools project requires, as far as that can be read without running its setup.py."""

import ast
import warnings
from importlib.metadata import Distribution
from pathlib import Path

from winwheels.pin.project import Project
from winwheels.smoke.pytest_settings import ini_section


def is_used(project: Project) -> bool:
    return str(project.setting("build-system.build-backend") or "setuptools").startswith(
        "setuptools"
    )


def to_build(project: Project) -> list[str] | None:
    """None if only running it would tell."""
    return _argument(project, "setup_requires")


def to_run(project: Project) -> list[str] | None:
    """As lines of Requires-Dist. An sdist has the answer that setuptools gave its makers."""
    stated = _argument(project, "install_requires")
    if stated is not None and "dependencies" not in project.texts("project.dynamic"):
        return stated
    recorded = [name for name in project.names if name.endswith(".egg-info/PKG-INFO")]
    if not (recorded and project.read("PKG-INFO")):
        return None
    return _EggInfo(project, min(recorded, key=len).removesuffix("PKG-INFO")).requires or []


class _EggInfo(Distribution):
    def __init__(self, project: Project, folder: str) -> None:
        self._project, self._folder = project, folder

    def read_text(self, filename: str) -> str | None:
        return self._project.read(self._folder + filename) or None

    def locate_file(self, path: object) -> Path:
        raise NotImplementedError("only its metadata is read")


def _argument(project: Project, name: str) -> list[str] | None:
    """A list that is given to setup(), or else stands in setup.cfg."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(project.read("setup.py"))))
    except (SyntaxError, ValueError):
        return None
    calls = []
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "setup":
            calls.append(node)
    if not is_used(project) or (nodes[1:] and len(calls) != 1):
        return None
    given = {keyword.arg: keyword.value for call in calls for keyword in call.keywords}
    if name in given:
        return _literal(given[name], nodes)
    text = (ini_section(project.read("setup.cfg"), "options") or {}).get(name, "").strip()
    if None in given or text.startswith("file:"):  # None is the name of **more
        return None
    return _requirements(text)


def _literal(value: ast.expr, nodes: list[ast.AST]) -> list[str] | None:
    """A variable counts if it is set once, and used nowhere else."""
    if isinstance(value, ast.Name):
        name = value.id
        uses = [node for node in nodes if isinstance(node, ast.Name) and node.id == name]
        for node in nodes:
            if len(uses) == 2 and isinstance(node, ast.Assign) and node.targets[0] in uses:
                value = node.value
    try:
        wants = ast.literal_eval(value)
        return _requirements(wants if isinstance(wants, str) else "\n".join(wants))
    except (ValueError, TypeError):
        return None


def _requirements(text: str) -> list[str]:
    lines = (line.partition(" #")[0].strip() for line in text.splitlines())
    return [line for line in lines if line and not line.startswith("#")]
