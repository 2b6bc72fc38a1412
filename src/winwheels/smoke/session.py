"""One smoke run: the recipe's tests and the package's own, with the build tree out of reach."""

import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from winwheels.errors import MachineError, SmokeError, UsageError
from winwheels.formats.lock import project_of
from winwheels.planning.plan import Plan
from winwheels.smoke import consumer, imports, runner, skips
from winwheels.smoke.installation import SET_UP_LIMIT, Installation
from winwheels.smoke.results import (
    PLUGIN,
    Result,
    TimeLimit,
    blame_the_end,
    failed,
    not_run,
    read_results,
    without_loaded,
    without_paths,
)
from winwheels.smoke.suite import Suite, copy_source
from winwheels.system import files, places
from winwheels.tools import cuda_toolkit, environment, kits, wine
from winwheels.tools.activate import activate
from winwheels.tools.wine import windows_path
from winwheels.wheel import failed_checks
from winwheels.wheel.acceptance import how_to_accept
from winwheels.wording import count
from winwheels.workdir import user_files

_WITH_COMPILER = "with-compiler/"
# Files of a recipe's smoke/ folder. A name that begins with _ is for the scripts to import, and
# another subfolder may also hold their data.
_SCRIPT = re.compile(rf"({_WITH_COMPILER})?(?!conftest\.py)[^_./][^/]*\.py", re.IGNORECASE)
_TEST_IN_SUBFOLDER = re.compile(r"([^_./][^/]*/)+(test[^/]*|[^_./][^/]*_test)\.py", re.IGNORECASE)
# pytest's arguments come from a file, since a command line of Windows holds only so many paths.
_PYTEST = (
    "import json, pathlib, runpy, sys; "
    "sys.argv[1:] = json.loads(pathlib.Path(sys.argv[1]).read_bytes()); "
    "runpy.run_module('pytest', run_name='__main__', alter_sys=True)"
)
_TESTS_FAILED, _NO_TESTS = 1, 5  # exit codes of pytest
_MOST_FAILURES = 20  # that a message lists


def smoke(
    plan: Plan,
    wheel: Path,
    others: Sequence[Path],
    *,
    redist: bool = False,
    prebuilt: Path | None = None,
) -> dict[str, Any]:
    """Raises unless the wheel can be imported, and every test that could run passed.

    `redist` lends Microsoft's C++ runtime. A retest gives `prebuilt`, which holds the programs of
    smoke/CMakeLists.txt, for a machine that cannot run the plan's toolchain.
    """
    files.remove(plan.folders.log("smoke"))
    redist |= _needs_redistributable(plan)
    with failed_checks.recorded(
        plan, wheel, files.sha256_of(wheel), "retest" if prebuilt else "smoke"
    ):
        with _installed_alone(plan, wheel, others, redist=redist) as python:
            imported = _check_imports(python, wheel)
            scripts, own = _run_tests(python, wheel, prebuilt)
        tests = scripts + own
        tests += skips.that_must_run(plan, tests)
        if _any_is("failed", tests):
            raise _failure(python, wheel, tests, in_own_tests=_any_is("failed", own))

    if plan.toolchain.host == "linux" and wheel.is_relative_to(plan.folders.root):
        _keep_programs(plan, python.folder / "programs")
    files.remove(python.folder)
    if tests:  # an import is not counted as one of them
        results = [one for one in imported if one["result"] != "passed"] + tests
    else:
        results = [not_run("smoke/", "the recipe has no tests"), *imported]
    return {
        "result": "passed" if _any_is("passed", tests) else "not run",
        "platform": f"CPython {plan.python} for Windows, {python.windows.description}",
        "lent_redistributable": redist,
        "tests": _public(python, results),
    }


def results_of(plan: Plan, wheel: Path, others: Sequence[Path]) -> list[Result]:
    """What the same tests say of another wheel, which may fail them. The log is added to."""
    with _installed_alone(plan, wheel, others, redist=True) as python:
        _check_imports(python, wheel)
        scripts, own = _run_tests(python, wheel, None)
    files.remove(python.folder)
    return _public(python, scripts + own)


def _public(python: Installation, results: list[Result]) -> list[Result]:
    private = [python.plan.folders.root, python.folder, *python.lent_dll_folders]
    private += [places.work(), places.tools(), places.cache(), Path.home()]
    return without_paths(results, private)


def _needs_redistributable(plan: Plan) -> bool:
    """The official PyTorch ships no C++ runtime, so each of its users has installed Microsoft's."""
    return plan.torch_use in ("c++", "stable")


def _check_imports(python: Installation, wheel: Path) -> list[Result]:
    if python.carries_our_library(wheel):
        return [not_run("imports", "the wheel is another project's, without its dependencies")]
    results = imports.check(python, wheel)
    for result in results:
        if result["result"] == "failed":
            subject = result["name"].rpartition(" ")[2]
            raise python.failure(
                f"{wheel.name} does not work when it is installed with only its dependencies.\n"
                f"  {result['name']}: {result['detail']}",
                "Add a dependency that it does not declare to `requires`, and run "
                f"`doit pin:{python.plan.recipe}`. If it is not meant to load by itself, add "
                f"{how_to_accept(imports.IMPORT_FAILS, subject)}.\n",
            )
    return results


def _any_is(state: str, results: Iterable[Result]) -> bool:
    return any(result["result"] == state for result in results)


def _failure(
    python: Installation, wheel: Path, results: list[Result], *, in_own_tests: bool
) -> SmokeError:
    lines = [f"  {one['name']}: {one['detail']}" for one in results if one["result"] == "failed"]
    if len(lines) > _MOST_FAILURES:
        lines[_MOST_FAILURES:] = [f"  and {count(len(lines) - _MOST_FAILURES, 'more test')}"]
    advice = ""
    if in_own_tests:
        advice = (
            f"`doit shell:{python.plan.recipe} --smoke` opens their environment. Name a test that "
            "cannot pass here in the recipe's `smoke-deselect`.\n"
        )
    return python.failure("\n".join([f"{wheel.name} fails its smoke tests.", *lines]), advice)


def _keep_programs(plan: Plan, programs: Path) -> None:
    """For a later test on Windows, which cannot run the toolchain that compiled them."""
    files.remove(plan.folders.smoke_programs)
    if programs.is_dir():
        files.move(programs, plan.folders.smoke_programs)


@contextmanager
def installed(plan: Plan, wheel: Path, others: Sequence[Path]) -> Iterator[Installation]:
    """All that the tests find when they start."""
    files.remove(plan.folders.log("smoke"))
    with _installed_alone(plan, wheel, others, redist=_needs_redistributable(plan)) as python:
        _prepare_tests(python, wheel, None)
        yield python


@contextmanager
def _installed_alone(
    plan: Plan, wheel: Path, others: Sequence[Path], *, redist: bool
) -> Iterator[Installation]:
    needed = (plan.kits.smoke_python, plan.kits.smoke_pytest)
    kits.fetch(needed, plan.smoke.packages, offline=plan.request.offline)
    for kit in needed:
        kits.install(kit)
    folder = _copy_tests(plan)
    temp = files.fresh_folder(folder / "tmp")
    with _out_of_reach(plan), wine.windows(environment.bare(temp, temp)) as windows:
        python = Installation(plan, folder, windows)
        python.install(wheel, others)
        python.lend(_lent_dll_folders(plan, redist=redist))
        yield python


def _prepare_tests(python: Installation, wheel: Path, prebuilt: Path | None) -> None:
    plan, folder = python.plan, python.folder
    python.install_for_tests(wheel)
    if (folder / "tests" / "CMakeLists.txt").is_file():
        if plan.toolchain.host == places.HOST:
            programs = consumer.build(plan, folder, python.site_packages / _module(wheel))
        else:
            programs = _copy_programs(prebuilt, folder / "programs", wheel)
        python.env["WINWHEELS_SMOKE_PROGRAMS"] = windows_path(programs)


def _copy_tests(plan: Plan) -> Path:
    """Gives the fresh folder of this run."""
    folder = files.fresh_folder(plan.folders.smoke)
    (folder / "tests").mkdir()
    for file in plan.smoke.files:
        files.write(folder / "tests" / file.name, file.path.read_bytes())
    if plan.smoke.tests:
        copy_source(plan, folder)
    shutil.copyfile(runner.__file__, folder / "runner.py")
    shutil.copyfile(PLUGIN, folder / PLUGIN.name)
    return folder


def _lent_dll_folders(plan: Plan, *, redist: bool) -> list[Path]:
    folders = []
    if plan.toolkit and not plan.toolkit.kit:  # a pinned one's DLLs are among the dependencies
        folders += cuda_toolkit.dll_folders(plan.toolkit)
    if redist:
        folders.append(plan.kits.smoke_python.prefix / "redist")
    return folders


def _copy_programs(prebuilt: Path | None, target: Path, wheel: Path) -> Path:
    if not (prebuilt and prebuilt.is_dir()):
        raise UsageError(
            f"The smoke tests of {wheel.name} need programs that this machine cannot compile.",
            "Copy the whole folder that `doit release` filled, with its smoke-programs.",
        )
    return Path(shutil.copytree(prebuilt, target))


def _module(wheel: Path) -> str:
    return project_of(wheel.name).replace("-", "_")


@contextmanager
def _out_of_reach(plan: Plan) -> Iterator[None]:
    """Hide the build tree, so that a wheel which still points into it fails here."""
    if not plan.folders.tree.exists():
        yield
        return
    try:
        files.move(plan.folders.tree, plan.folders.hidden_tree)
    except PermissionError:  # on Windows, a prompt or an editor that is open in it is enough
        raise MachineError(
            f"Another program has {plan.folders.tree} open. The smoke tests must move it away, or "
            "a wheel that still points into it would pass.",
            "Close each prompt, editor and Explorer window that is in that folder, and run this "
            "again. Nothing is compiled again.",
        ) from None
    try:
        yield
    finally:
        user_files.put_back(plan.folders)


def _run_tests(
    python: Installation, wheel: Path, prebuilt: Path | None
) -> tuple[list[Result], list[Result]]:
    """The results of the recipe's tests, and of the package's own."""
    _prepare_tests(python, wheel, prebuilt)
    scripts = _run_scripts(python)
    return scripts, _run_suite(python, wheel) if python.plan.smoke.tests else []


def _run_scripts(python: Installation) -> list[Result]:
    results = []
    for file in python.plan.smoke.files:
        if _SCRIPT.fullmatch(file.name) or _TEST_IN_SUBFOLDER.fullmatch(file.name):
            results += _run_script(python, file.name)
    return results


def _run_script(python: Installation, name: str) -> list[Result]:
    plan, folder = python.plan, python.folder
    env = None
    if name.lower().startswith(_WITH_COMPILER):
        if plan.toolchain.host != "windows" or places.HOST != "windows":
            return [not_run(name, "it needs a compiler that runs on Windows")]
        temp = folder / "tmp"
        env = activate(plan.toolchain, plan.kits.toolchain, temp, temp, plan.toolkit)

    results_file = folder / "script.results"
    files.remove(results_file)
    limit = TimeLimit(results_file, SET_UP_LIMIT, plan.smoke.limit, for_each_test=False)
    words = [folder / "tests" / name, plan.kits.smoke_pytest.prefix, results_file]
    code = python.python(python.exe, folder / "runner.py", *words, limit=limit, env=env)
    results = read_results(results_file)
    has_failed_to_load = name in results and results[name]["result"] == "failed"
    if not has_failed_to_load:
        is_orderly = code == 0 and bool(results)
        blame_the_end(results, name, code, plan.smoke.limit, is_orderly=is_orderly)
    return list(without_loaded(results).values())


def _run_suite(python: Installation, wheel: Path) -> list[Result]:
    plan = python.plan
    suite = Suite(plan, python.folder, python.site_packages)
    python.add_pytest()
    options, paths = suite.lay_out(wheel)
    arguments = python.folder / "pytest.json"
    files.write(arguments, files.to_json([*options, *map(windows_path, paths)]))
    limit = TimeLimit(suite.results_file, SET_UP_LIMIT, plan.smoke.limit, for_each_test=True)
    code = python.python(python.exe, "-c", _PYTEST, arguments, limit=limit, cwd=suite.project)
    results = suite.results()
    if code == _NO_TESTS and not results:
        return [failed("pytest", "`smoke-tests` holds no test")]
    is_explained = code == _TESTS_FAILED and _any_is("failed", results.values())
    is_orderly = is_explained or code in (0, _NO_TESTS)
    blame_the_end(results, "pytest", code, plan.smoke.limit, is_orderly=is_orderly)
    return [*results.values(), *suite.left_out(results)]
