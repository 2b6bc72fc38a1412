"""A package's own tests: lays them out so that they can import only the installed wheel.

They run in a copy of the patched source, from which the wheel's packages are taken out. Tests that
lie inside such a package run inside the installed one.
"""

import json
import re
import zipfile
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath, PureWindowsPath

from winwheels.errors import RecipeError, suggest
from winwheels.fetch.gather import gather
from winwheels.fetch.unpack import Tree
from winwheels.patch import long_names, series, with_sources
from winwheels.planning.plan import Plan
from winwheels.smoke.pytest_settings import pytest_settings
from winwheels.smoke.results import PLUGIN, Results, read_results, without_loaded
from winwheels.system import files
from winwheels.system.text import read_text
from winwheels.tools.wine import windows_path

_PLUGIN_MODULE = "winwheels_plugin"
# A file of a wheel that is a top module or lies in a package, unlike those of NAME-1.0.dist-info.
_IMPORTABLE = re.compile(r"(?P<top>\w+)(/|\.py$|\..*pyd$)")


def copy_source(plan: Plan, folder: Path) -> None:
    """As it is pinned and patched, without what a build has added to the work tree."""

    def copy(tree: Tree) -> None:
        series.apply_all(tree, plan.patches)
        for name in tree.files.keys() - set(long_names.too_long(plan, tree.files)):
            tree.place(name, folder / "s" / name)

    if not plan.folders.source.exists():  # the wheel was built elsewhere
        gather(plan.sources, offline=plan.request.offline)
    with_sources(plan, copy)


class Suite:
    """The tests that `smoke-tests` names. `folder` is the smoke run's, after `copy_source`."""

    def __init__(self, plan: Plan, folder: Path, site_packages: Path) -> None:
        self.plan, self.folder, self.site_packages = plan, folder, site_packages
        self.project = folder / "s" / plan.subdirectory
        self._settings = folder / "suite.json"
        self.results_file = folder / "suite.results"

    def lay_out(self, wheel: Path) -> tuple[list[str], list[Path]]:
        """The wheel must be installed. Gives pytest's options and paths, to run in `project`."""
        smoke = self.plan.smoke
        names = [name for name, _ in files.walk(self.project)]
        shipped = _importable_files(wheel)
        tests: list[str] = []
        for entry in smoke.tests:
            tests += self._find(entry, names)
        tests = list(dict.fromkeys(tests))
        packages = copies_of_the_wheel(names, shipped, tests)
        paths = [self._put_in_place(test, packages, names) for test in tests]
        for package in packages:
            files.remove(self.project / package)
        self._add_plugin(packages, modules=set(shipped.values()))
        # pytest gives clear names only to the tests below its root folder.
        root = self.folder
        if all(self.project in path.parents for path in paths):
            root = self.project
        return [*self._options(), f"--rootdir={windows_path(root)}", *smoke.options], paths

    def _add_plugin(self, packages: Collection[str], modules: set[str]) -> None:
        # Each folder that tests run from, with its name in the source. The first that fits counts.
        places = [(self.site_packages / PurePosixPath(name).name, name) for name in packages]
        places += [(self.project, ""), (self.site_packages, "")]
        settings = {
            "places": [(windows_path(folder), name) for folder, name in places],
            "deselect": [_with_slashes(entry) for entry in self.plan.smoke.deselect],
            "modules": sorted(modules),
            "site-packages": windows_path(self.site_packages),
            "results": windows_path(self.results_file),
        }
        files.write(self._settings, json.dumps(settings))
        files.write(self.site_packages / f"{_PLUGIN_MODULE}.py", PLUGIN.read_bytes())

    def _find(self, entry: str, names: list[str]) -> list[str]:
        """The files and folders that an entry of `smoke-tests` names."""
        known = set(names)
        for name in names:
            known.update(map(str, PurePosixPath(name).parents[:-1]))
        depth = entry.count("/")  # or a * would also match slashes
        at_depth = [name for name in known if name.count("/") == depth]
        found = sorted(name for name in at_depth if fnmatchcase(name, entry))
        if not found:
            raise RecipeError(
                f"`smoke-tests` names '{entry}', which is not in the source of {self.plan.recipe}.",
                suggest(entry, sorted(name for name in known if "test" in name.lower())[:50]),
            )
        return found

    def _put_in_place(self, test: str, packages: Collection[str], names: list[str]) -> Path:
        """Gives the path that the test runs from."""
        for package in packages:
            if _within(test, package):
                return self._put_in_package(test, package, names)
        return self.project / test

    def _put_in_package(self, test: str, package: str, names: list[str]) -> Path:
        """Tests join the installed package if it lacks them. They replace none of its files."""
        root = PurePosixPath(package).parent
        conftests = [str(folder / "conftest.py") for folder in PurePosixPath(test).parents]
        for name in names:
            # A whole package is named for its doctests. What the wheel forgot must stay missing.
            is_test = (_within(name, test) and test != package) or name in conftests
            if is_test and _within(name, package):
                target = self.site_packages / PurePosixPath(name).relative_to(root)
                if not target.exists():
                    files.write(target, (self.project / name).read_bytes())
        return self.site_packages / PurePosixPath(test).relative_to(root)

    def _options(self) -> list[str]:
        """The project's `addopts` is for its developers, with their coverage and their plugins."""

        def read(name: str) -> str:
            path = self.project / name
            return read_text(path, 1 << 20, stray_bytes="replace") if path.is_file() else ""

        settings = pytest_settings(read).file
        if not settings:  # without a file, pytest would look in the folders above
            settings = "pytest.ini"
            files.write(self.project / settings, "[pytest]\n")
        return [
            *("-p", _PLUGIN_MODULE, f"--winwheels={windows_path(self._settings)}", "-c", settings),
            *("-o", "addopts=", "-o", "required_plugins=", "-q", "--tb=short", "--color=no"),
            f"--confcutdir={windows_path(self.folder)}",
            f"--basetemp={windows_path(self.folder / 'tmp' / 'pytest')}",
            "--continue-on-collection-errors",
        ]

    def results(self) -> Results:
        results = {}
        for result in without_loaded(read_results(self.results_file)).values():
            portable = {key: self._without_paths(text) for key, text in result.items()}
            results[portable["name"]] = portable
        return results

    def _without_paths(self, text: str) -> str:
        """Results go into the manifest."""
        folder = windows_path(self.folder)
        for form in (folder, folder.replace("\\", "\\\\"), folder.replace("\\", "/")):
            text = text.replace(form, "...")
        return text


def _importable_files(wheel: Path) -> dict[str, str]:
    """Each with the name of its top module."""
    importable = {}
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if found := _IMPORTABLE.match(name):
                importable[name] = found["top"]
    return importable


def copies_of_the_wheel(names: Iterable[str], shipped: Iterable[str], tests: list[str]) -> set[str]:
    """The folders and files of the source that could be imported in place of the wheel's."""
    modules = {name for name in shipped if name.endswith(".py")}
    copies = set()
    for name in names:
        parts = name.split("/")
        for start in range(len(parts)):
            root = "/".join(parts[:start])
            if any(_within(root, test) for test in tests):  # such as tests/PACKAGE/__init__.py
                break
            if "/".join(parts[start:]) in modules:
                copies.add("/".join(parts[: start + 1]))
                break
    outermost = set()
    for name in copies:
        if not any(name.startswith(f"{other}/") for other in copies):
            outermost.add(name)
    return outermost


def _with_slashes(entry: str) -> str:
    file, separator, test = entry.partition("::")
    return PureWindowsPath(file).as_posix() + separator + test


def _within(name: str, folder: str) -> bool:
    return f"{name}/".startswith(f"{folder}/")
