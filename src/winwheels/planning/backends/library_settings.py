"""The variables and flags with which compilers and build systems use a recipe's `libraries`."""

from winwheels.planning.backends.protocol import BuildContext
from winwheels.planning.choice import python_host
from winwheels.planning.libraries import FOLDER, conda_name

_PKGCONF = "Lib/site-packages/pkgconf/.bin/pkgconf.exe"  # that on PATH starts a Python each time
# Where conda-forge builds a library otherwise than its users expect, and its headers do not say so.
_FLAGS = {
    # TIFFFdOpen takes a C file descriptor, and ends the process if it is given a Windows handle.
    "libtiff": "-UUSE_WIN32_FILEIO",
}


def flags(context: BuildContext, of_toolchain: tuple[str, ...]) -> list[str]:
    """A toolchain's flag that names {libraries} is only for a build that has some."""
    names = [conda_name(package) for package in context.kits.libraries.packages]
    if not names:
        return [flag for flag in of_toolchain if "{libraries" not in flag]
    return [*of_toolchain, *(_FLAGS[name] for name in names if name in _FLAGS)]


def environment(context: BuildContext, of_recipe: dict[str, str]) -> dict[str, str]:
    """Where the recipe sets one of the lists too, its own entries come first."""
    if not context.kits.libraries.packages:
        return {}
    root = (context.kits.libraries.prefix / FOLDER).as_posix()
    include, lib = f"{root}/include", f"{root}/lib"
    toolchain = context.toolchain
    separator = ";" if toolchain.host == "windows" else ":"
    env = {}

    def add(name: str, between: str, *ours: str) -> None:
        env[name] = between.join(filter(None, [of_recipe.get(name), *ours]))

    add("CMAKE_PREFIX_PATH", separator, root)
    # setuptools reads these two with every toolchain, and so does many a setup.py.
    add("INCLUDE", ";", include, "{env:INCLUDE}" if toolchain.toolset else "")
    add("LIB", ";", lib, "{env:LIB}" if toolchain.toolset else "")
    if toolchain.abi == "mingw":
        add("C_INCLUDE_PATH", separator, include)
        add("CPLUS_INCLUDE_PATH", separator, include)
        add("LDFLAGS", " ", f"-L{lib}")  # a cross-compiler ignores LIBRARY_PATH
    descriptions = (f"{lib}/pkgconfig", f"{root}/share/pkgconfig")
    if python_host(toolchain.host, context.settings) == "windows":
        add("PKG_CONFIG_LIBDIR", ";", *descriptions)
        env["PKG_CONFIG"] = of_recipe.get(
            "PKG_CONFIG", (context.kits.build.prefix / _PKGCONF).as_posix()
        )
    else:
        add("PKG_CONFIG_LIBDIR", ":", *descriptions)
    return env
