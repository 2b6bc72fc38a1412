"""The source's own backend, run by `python -m build`: scikit-build-core, setuptools or Meson."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from winwheels.formats import cpython
from winwheels.formats.lock import project_named
from winwheels.planning.backends import compilers, meson
from winwheels.planning.backends.protocol import BuildContext, Call, Fault, Phases
from winwheels.planning.choice import Choice
from winwheels.planning.folders import Folders
from winwheels.planning.locked_tools import build_requirements
from winwheels.planning.plan import Plan

PYTHON_TAG = "cpython"
MAKES_WHEEL = True

# A work tree has no git history, so backends that would ask git are told the version.
_VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",  # also for hatch-vcs and scikit-build-core
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "UV_DYNAMIC_VERSIONING_BYPASS",
)
_OTHER_LANGUAGES = {
    "maturin": "Rust",
    "setuptools-rust": "Rust",
    "setuptools-golang": "Go",
    "hatch-rs": "Rust",
}
_SCRIPTS = Path(__file__).with_name("scripts")
_ON_PYTHONPATH = {
    "python/sitecustomize.py": _SCRIPTS / "build_site.py",
    "python/winwheels_rewrite_commands.py": _SCRIPTS / "rewrite_commands.py",
    "python/winwheels_wrap_build_ext.py": _SCRIPTS / "wrap_build_ext.py",
}


def unsupported(requirements: Iterable[str]) -> Iterator[Fault]:
    """The build requirements that a cross build cannot serve."""
    for name in map(project_named, requirements):
        if language := _OTHER_LANGUAGES.get(name):
            yield (
                f"the source is built with {name}, and winwheels cannot cross-compile {language}",
                f"Build it on Windows, with a {language} compiler in the recipe's `tools`.",
            )


def faults(choice: Choice) -> Iterator[Fault]:
    if choice.settings.packages:
        yield (
            '`packages` needs build = "cmake"',
            "Remove it: with its own backend, the source says that itself.",
        )
    if choice.is_under_wine:
        yield from unsupported(build_requirements(choice))


def call(context: BuildContext) -> Call:
    request, folders = context.request, context.folders
    env = {
        "CMAKE_ARGS": f"-C{folders.options.as_posix()}",
        "SKBUILD_BUILD_DIR": folders.build.as_posix(),
        "SKBUILD_BUILD_VERBOSE": "false",
        "DISTUTILS_USE_SDK": "1",
        **dict.fromkeys(_VERSION_VARIABLES, request.number),
    }
    scripts = {}
    # scikit-build-core compiles through CMake alone. Any other backend may call a compiler itself.
    if "scikit-build-core" not in map(project_named, context.requirements):
        env["PYTHONPATH"] = (folders.setup / "python").as_posix()
        scripts = _ON_PYTHONPATH
    if context.is_under_wine:
        env |= compilers.CROSS_COMPILERS
    command = (context.tool("python"), "-m", "build", "-wn", *_config_settings(context))
    return Call(
        commands=((*command, "--outdir", folders.backend_wheel.as_posix(), context.project),),
        env=env,
        options={},
        flags=tuple(_left_out_of_pyconfig(request.python, context.toolchain.abi)),
        scripts=scripts,
    )


def _left_out_of_pyconfig(python: str, abi: str) -> Iterator[str]:
    if abi == "mingw" and cpython.numbers(python) < (3, 12):  # it defined this for MSVC alone
        yield "-DMS_WIN64="
    if cpython.is_free_threaded(python):  # on Windows, both kinds of Python have one pyconfig.h
        yield "-DPy_GIL_DISABLED=1"


def _config_settings(context: BuildContext) -> list[str]:
    """A key that is given twice becomes a list, so a recipe's Meson arguments follow ours."""
    settings = {}
    if meson.is_used(context.kits.build):
        settings = meson.config_settings(context.folders)
    for key, value in context.settings.config_settings.items():
        values = (value,) if isinstance(value, str) else value
        ours = settings.get(key, ()) if key.endswith("-args") else ()
        settings[key] = (*ours, *map(context.fill, values))
    words = []
    for key, values in settings.items():
        words += [f"-C{key}={value}" for value in values]
    return words


def setup_files(plan: Plan) -> dict[str, str]:
    texts = compilers.setup_files(plan)
    if meson.is_used(plan.kits.build):
        texts[meson.FILE] = meson.machine_file(plan)
    return texts


def phases(plan: Plan) -> Phases:
    # scikit-build-core cannot be told to configure alone, but it stops at an unknown target.
    return Phases(None, plan.commands, {"SKBUILD_BUILD_TARGETS": "winwheels-stop-here"})


def product(folders: Folders) -> Path:
    return folders.backend_wheel


def install_prefix(plan: Plan) -> tuple[Path, str, str]:
    """scikit-build-core installs to a temporary folder, which has another name each time."""
    return (
        Path(plan.drives.to_windows(plan.folders.temp.as_posix())),
        r"/\w+/wheel/(?:plat|pure)lib",
        "",
    )
