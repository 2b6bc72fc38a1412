"""One smoke run: the recipe's tests and the package's own, with the build tree out of reach."""

import json
import re
import shutil
import time
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from winwheels.errors import SmokeError
from winwheels.formats.lock import project_of
from winwheels.planning.plan import Plan
from winwheels.smoke import consumer, runner
from winwheels.smoke.installation import SET_UP_LIMIT, Installation
from winwheels.smoke.suite import Result, Suite, copy_source
from winwheels.system import files, places
from winwheels.tools import cuda_toolkit, environment, kits, wine
from winwheels.tools.activate import activate
from winwheels.tools.wine import windows_path
from winwheels.wording import count
from winwheels.workdir import user_files

_WITH_COMPILER = "with-compiler/"
_SCRIPT = re.compile(rf"({_WITH_COMPILER})?(?!conftest\.py)[^_./][^/]*\.py", re.IGNORECASE)
_NO_TESTS = 5  # an exit code of pytest
_MOST_FAILURES = 20  # that a message lists


def smoke(
    plan: Plan,
    wheel: Path,
    others: Sequence[Path],
    *,
    redist: bool = False,
    prebuilt: Path | None = None,
) -> dict[str, Any]:
    """Raises unless every test that could run passed.

    `redist` lends Microsoft's C++ runtime. `prebuilt` holds the programs of smoke/CMakeLists.txt,
    for a machine that cannot run the plan's toolchain.
    """
    scripts = [file.name for file in plan.smoke.files if _SCRIPT.fullmatch(file.name)]
    results: list[Result] = [
        {"name": file.name, "result": "not run", "detail": "tests in subfolders are not run"}
        for file in plan.smoke.files
        if re.fullmatch(r"[^_].*/test[^/]*\.py", file.name) and file.name not in scripts
    ]
    has_tests = bool(scripts or plan.smoke.tests)
    with installed(plan, wheel, others, results, redist=redist, prebuilt=prebuilt) as python:
        if not has_tests:
            detail = "the recipe has no tests"
            results.append({"name": "smoke/", "result": "not run", "detail": detail})
            files.write(python.folder / "tests" / "imports.py", _import_script(wheel))
            scripts = ["imports.py"] if _import_script(wheel) else []
        for script in scripts:
            results += _run_script(python, script)
        own = _run_suite(python, wheel) if plan.smoke.tests else []

    results += own
    if failed := [f"  {r['name']}: {r['detail']}" for r in results if r["result"] == "failed"]:
        if len(failed) > _MOST_FAILURES:
            failed[_MOST_FAILURES:] = [f"  and {count(len(failed) - _MOST_FAILURES, 'more test')}"]
        advice = (
            f"`doit shell:{plan.recipe} --smoke` opens their environment. Name a test that cannot "
            "pass here in the recipe's `smoke-deselect`.\n"
        ) * any(result["result"] == "failed" for result in own)
        raise python.failure("\n".join([f"{wheel.name} fails its smoke tests.", *failed]), advice)
    if plan.toolchain.host == "linux" and wheel.is_relative_to(plan.folders.root):
        files.remove(plan.folders.smoke_programs)
        if (python.folder / "programs").is_dir():
            files.move(python.folder / "programs", plan.folders.smoke_programs)
    files.remove(python.folder)
    passed = any(r["result"] == "passed" for r in results) and has_tests
    return {
        "result": "passed" if passed else "not run",
        "platform": f"CPython {plan.python} for Windows, {python.windows.description}",
        "lent_redistributable": redist,
        "tests": results,
    }


@contextmanager
def installed(
    plan: Plan,
    wheel: Path,
    others: Sequence[Path],
    results: list[Result],
    *,
    redist: bool = False,
    prebuilt: Path | None = None,
) -> Iterator[Installation]:
    """All that the tests find when they start. A check that cannot be made joins `results`."""
    needed = (plan.kits.smoke_python, plan.kits.smoke_pytest)
    kits.fetch(needed, plan.smoke.packages, offline=plan.request.offline)
    for kit in needed:
        kits.install(kit)
    folder = files.fresh_folder(plan.folders.smoke)
    files.remove(plan.folders.log("smoke"))
    (folder / "tests").mkdir()
    for file in plan.smoke.files:
        files.write(folder / "tests" / file.name, file.path.read_bytes())
    if plan.smoke.tests:
        copy_source(plan, folder)
    shutil.copyfile(runner.__file__, folder / "runner.py")
    temp = files.fresh_folder(folder / "tmp")
    with _out_of_reach(plan, results), wine.windows(environment.bare(temp, temp)) as windows:
        python = Installation(plan, folder, windows)
        python.install(wheel, others)
        lent = cuda_toolkit.dll_folders(plan.cuda) if plan.cuda else []
        if redist:
            lent.append(plan.kits.smoke_python.prefix / "redist")
        python.env["WINWHEELS_SMOKE_DLL_FOLDERS"] = ";".join(map(windows_path, lent))
        if (folder / "tests" / "CMakeLists.txt").is_file():
            if plan.toolchain.host == places.HOST:
                programs = consumer.build(plan, folder, python.site_packages / _module(wheel))
            else:
                programs = _copy_programs(prebuilt, folder / "programs", wheel)
            python.env["WINWHEELS_SMOKE_PROGRAMS"] = windows_path(programs)
        yield python


def _copy_programs(prebuilt: Path | None, target: Path, wheel: Path) -> Path:
    if not (prebuilt and prebuilt.is_dir()):
        raise SmokeError(
            f"The smoke tests of {wheel.name} need programs that this machine cannot compile.",
            "Copy the whole folder that `doit release` filled, with its smoke-programs.",
        )
    return Path(shutil.copytree(prebuilt, target))


def _module(wheel: Path) -> str:
    return project_of(wheel.name).replace("-", "_")


def _import_script(wheel: Path) -> str:
    with zipfile.ZipFile(wheel) as archive:
        tops = (
            re.fullmatch(r"(\w+)(/__init__)?(\.py|(\.[\w-]+)?\.pyd)", n) for n in archive.namelist()
        )
        return "".join(sorted({f"__import__({top[1]!r})\n" for top in tops if top}))


@contextmanager
def _out_of_reach(plan: Plan, results: list[Result]) -> Iterator[None]:
    """Hide the build tree, so that a wheel which still points into it fails here."""
    if not plan.folders.tree.exists():
        yield
        return
    try:
        files.move(plan.folders.tree, plan.folders.hidden_tree)
    except PermissionError:  # on Windows, a prompt or an editor that is open in it is enough
        detail = f"another program has {plan.folders.tree} open, so it stayed in place"
        results.append({"name": "without the build tree", "result": "not run", "detail": detail})
    try:
        yield
    finally:
        user_files.put_back(plan.folders)


def _run_script(python: Installation, script: str) -> list[Result]:
    plan, env, name, temp = python.plan, None, Path(script).name, python.folder / "tmp"
    if script.startswith(_WITH_COMPILER):
        if plan.toolchain.host != "windows" or places.HOST != "windows":
            detail = "it needs a compiler that runs on Windows"
            return [{"name": name, "result": "not run", "detail": detail}]
        env = activate(plan.toolchain, plan.kits.toolchain, temp, temp, plan.cuda)
    results: dict[str, Result] = {}
    began, limit = time.monotonic(), float(SET_UP_LIMIT)

    def on_line(line: str) -> None:
        nonlocal limit
        if line.startswith(runner.MARK):
            if not results:  # starting pytest does not count against the file's time
                limit = time.monotonic() - began + plan.smoke.limit
            result = json.loads(line.removeprefix(runner.MARK))
            results[result["name"]] = result

    code = python.python(
        python.exe,
        python.folder / "runner.py",
        python.folder / "tests" / script,
        plan.kits.smoke_pytest.prefix,
        limit=lambda: limit,
        env=env,
        on_line=on_line,
    )
    if results.get(name, {}).get("result") != "failed":
        _blame_the_end(plan, results, name, code, is_orderly=code == 0 and bool(results))
    return [result for result in results.values() if result["result"] != "loaded"]


def _run_suite(python: Installation, wheel: Path) -> list[Result]:
    suite = Suite(python.plan, python.folder, python.site_packages)
    python.add_pytest()
    options, paths = suite.lay_out(wheel)
    words: list[str | Path] = ["-m", "pytest", *options, *paths]
    code = python.python(python.exe, *words, limit=suite.limit(SET_UP_LIMIT), cwd=suite.project)
    results = suite.results()
    is_told = code == 1 and any(result["result"] == "failed" for result in results.values())
    if code == _NO_TESTS and not results:
        return [{"name": "pytest", "result": "failed", "detail": "`smoke-tests` holds no test"}]
    is_orderly = code in (0, _NO_TESTS) or is_told
    _blame_the_end(python.plan, results, "pytest", code, is_orderly=is_orderly)
    return list(results.values())


def _blame_the_end(
    plan: Plan, results: dict[str, Result], whole: str, code: int | None, *, is_orderly: bool
) -> None:
    """A run that broke off fails the test that it was in, or else the `whole`."""
    unfinished = next((n for n, result in results.items() if result["result"] == "started"), None)
    if unfinished or not is_orderly:
        detail = f"Python ended with exit code {code}"
        if code is None:
            detail = f"it ran for more than {plan.smoke.limit} s (`smoke-limit`)"
        name = unfinished or whole
        results[name] = {"name": name, "result": "failed", "detail": detail}
