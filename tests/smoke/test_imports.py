"""Installed alone, a wheel's modules import and its .pyd files load."""

import pytest
from msgspec.structs import replace
from support.binaries import Workshop, wheel

from winwheels.formats.recipe import Acceptance
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.smoke import imports, modules, session
from winwheels.system.machine import this_machine

# With no header of Python's: a PyModuleDef is thirteen words, of which the sixth is its name.
MODULE = """\
__declspec(dllimport) void *PyModuleDef_Init(void *);
static void *definition[13] = {(void *)1, 0, 0, 0, 0, "m"};
__declspec(dllexport) void *PyInit_m(void) { return PyModuleDef_Init(definition); }
"""
NEEDS = """\
__declspec(dllimport) void *PyImport_ImportModule(const char *);
__declspec(dllexport) void *PyInit_m(void) { return PyImport_ImportModule("%s"); }
"""
ALONE = "import sys\nassert not hasattr(sys, 'taken')\nsys.taken = True\n"


def test_which_modules_are_top_level():
    wanted = ["a.py", "b.cp312-win_amd64.pyd", "c/__init__.py", "ns/d/__init__.py", "ns/hello.py"]
    others = ["c/e/__init__.py", "c/hello.py", "docs/conf.py", "x-1.dist-info/a.py", "__main__.py"]
    assert modules.top_level([*wanted, *others], "ns-hello") == wanted


@pytest.mark.builds
def test_every_kind_of_module_and_library(project, llvm):
    make = Workshop(llvm, project.root / "workshop")
    python = make.import_library("python312.dll", ["PyModuleDef_Init", "PyImport_ImportModule"])

    def module(code):
        make.run("lld-link", "/dll", "/noentry", "/out:m.pyd", make.object("m", code), python)
        return (make.folder / "m.pyd").read_bytes()

    library = make.dll("m.pyd")
    sound = {
        "hello/__init__.py": "try:\n    import hello.bad_export.m\nexcept ImportError:\n    pass\n",
        "hello/m.pyd": module(MODULE),
        "hello/one/__init__.py": ALONE,
        "hello/one/m.pyd": module(MODULE),
        "hello/two/__init__.py": ALONE,
        "hello/two/m.pyd": module(MODULE),
        "hello/plain/m.pyd": library,
        "hello/stub/m.pyd": make.dll("m.pyd", ["PyInit_m"]),
        "hello.libs/m.pyd": library,
        "on_path/inner/m.pyd": module(MODULE),
        "on_path.pth": "on_path\n",
    }
    excused = {
        "hello_plugin.py": "import pytest",
        "hello/extra/m.pyd": module(NEEDS % "yaml"),
        "hello/gpu/m.pyd": make.dll("m.pyd", imports={"nvcuda.dll": ["cuInit"]}),
        "hello/old/m.cp39-win_amd64.pyd": library,
        "hello/tests/m.pyd": module(NEEDS % "objgraph"),
        "hello/vendor/theirs/m.pyd": module(NEEDS % "theirs"),
    }
    broken = {
        "hello/bad_export/m.pyd": library,
        "hello/bad_import/m.pyd": module(NEEDS % "packaging"),
        "hello/bad_library/m.pyd": make.dll("m.pyd", imports={"absent.dll": ["f"]}),
    }
    extras = 'Requires-Dist: PyYAML; extra == "io"\nRequires-Dist: packaging; extra == "test"\n'
    name = "hello-1.0-cp312-cp312-win_amd64.whl"
    path = wheel(project.folder, broken | sound | excused, name, extras)
    project.recipe({"a": ""})
    plan = make_plan(Request(recipe="hello", python="3.12"), this_machine())

    with session.installed(plan, path, []) as installed:
        accepted = []
        for file, said in zip(broken, ("PyInit_m", "'packaging'", "not find module"), strict=True):
            last = imports.check(installed, path)[-1]
            assert last["result"] == "failed" and said in last["detail"], last
            accepted.append(Acceptance(imports.IMPORT_FAILS, "known", file))
            installed.plan = replace(plan, wheel=replace(plan.wheel, accept=tuple(accepted)))
        found = {one["name"]: one["result"] for one in imports.check(installed, path)}

    assert [name for name in found if found[name] == "passed"] == [
        "import hello",
        "import hello.m",
        "import hello.one.m",
        "import hello.two.m",
        "load hello/plain/m.pyd",
        "load hello/stub/m.pyd",
        "load hello.libs/m.pyd",
        "import on_path.inner.m",
    ]
    assert list(found.values()).count("not run") == len(excused) + len(broken)


@pytest.mark.builds
def test_tests_that_skip_do_not_hide_a_dependency_that_only_pytest_brings(project):
    source = {"README": "", "tests/test_a.py": "import pytest\npytest.importorskip('absent')"}
    project.recipe(source, top='smoke-tests = ["tests"]')
    name = "hello-1.0-py3-none-any.whl"
    path = wheel(project.folder, {"hello.py": "import packaging"}, name)
    said = project.fails("smoke:hello", "--wheel", path)
    assert "import hello: ModuleNotFoundError: No module named 'packaging'" in said
    assert [record.suffixes[0] for record in project.work.glob("*/failed-checks/*")] == [".smoke-3"]
