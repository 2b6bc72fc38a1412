"""A recipe whose build imports another recipe's wheel, as an extension of PyTorch does."""

import email
import zipfile

import pytest
from support.sources import WITH_BACKEND

from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system.machine import this_machine

SETUP = """\
import hello
from setuptools import Extension, setup

module = Extension("plugin", ["plugin.c"], define_macros=[("ANSWER", hello.answer)])
setup(name="plugin", version="1.0", install_requires=["hello"], ext_modules=[module])
"""
# Like torch.utils.cpp_extension, this compiles through a build.ninja of its own that calls cl.
THROUGH_NINJA = """\
import pathlib, subprocess
pathlib.Path("objects").mkdir(exist_ok=True)
rules = "rule compile\\n  command = cl /nologo -c $in /Fo$out\\nbuild a.obj: compile ../a.c\\n"
pathlib.Path("objects/build.ninja").write_text(rules)
subprocess.run(["ninja", "-v"], cwd="objects", check=True)
"""
MODULE = """\
#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plugin"};
PyMODINIT_FUNC PyInit_plugin(void) {
  PyObject *module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", ANSWER);
  return module;
}
"""
PROJECT = '[build-system]\nrequires = ["setuptools", "hello"]\n'
SMOKE = "import hello, plugin\ndef test_it():\n    assert plugin.answer == hello.answer == 5\n"
ONLY_ON_WINDOWS = """\
import ctypes, pathlib
answer = ctypes.WinDLL(str(pathlib.Path(__file__).with_name("hello.dll"))).add(8, 3)
"""


def write_both(project, imported="true", first=""):
    project.recipe(WITH_BACKEND | {"hello/__init__.py": ONLY_ON_WINDOWS})
    project.write("recipes/hello/cross/hello/__init__.py", "answer = 5\n")
    source = {
        "LICENSE": "Free to use.\n",
        "pyproject.toml": PROJECT,
        "setup.py": first + SETUP,
        "plugin.c": MODULE,
        "a.c": "#ifndef __clang__\n#error not the toolchain's compiler\n#endif\n",
    }
    top = f'needs = [{{ recipe = "hello", imported = {imported} }}]'
    project.recipe(source, name="plugin", top=top)
    project.write("recipes/plugin/smoke/test_it.py", SMOKE)


@pytest.mark.builds
@pytest.mark.parametrize(
    ("verb", "first", "label"),
    [
        ("build", "", "mingw"),
        ("rehearse", THROUGH_NINJA, "clangcl.rehearsal"),
    ],
)
def test_it_is_built_with_that_wheel_and_installs_with_no_other(project, verb, first, label):
    write_both(project, first=first)
    project.ok("pin:plugin")  # though no index has our `hello`
    manifest = project.ok(f"{verb}:plugin", "--out", "artifacts", "--json").json
    assert manifest["checks"]["smoke"]["result"] == "passed"
    with zipfile.ZipFile(project.folder / "artifacts" / manifest["wheel"]["name"]) as wheel:
        metadata = email.message_from_bytes(wheel.read(f"plugin-1.0+{label}.dist-info/METADATA"))
    assert metadata.get_all("Requires-Dist") == ["hello", f"hello==1.0+{label}"]


@pytest.mark.parametrize(("imported", "label"), [("true", "mingw.quick"), ("false", "mingw")])
def test_quick_holds_for_a_need_only_if_it_is_imported(project, imported, label):
    write_both(project, imported)
    plan = make_plan(Request(recipe="plugin", toolchain="mingw-cross", quick=True), this_machine())
    assert plan.needs[0].wheel.name.startswith(f"hello-1.0+{label}-")
