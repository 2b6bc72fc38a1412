"""The variables by which each compiler and build system finds a recipe's `libraries`."""

from winwheels.planning.backends.protocol import BuildContext
from winwheels.planning.choice import python_host
from winwheels.planning.libraries import FOLDER

_PKGCONF = "Lib/site-packages/pkgconf/.bin/pkgconf.exe"  # that on PATH starts a Python each time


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
