"""The adapter that has doit run our commands. No other package imports doit."""

import atexit
import gc
import sys

# Looking for garbage among our modules, as they load and again at exit, would take a quarter of a
# build that has nothing to do. This file is the first that plain `doit` loads too.
gc.set_threshold(100_000)
atexit.register(gc.freeze)


def main(program: str = "winwheels") -> None:
    """`winwheels`: doit with our tasks, in any folder and with no dodo.py."""
    from doit.doit_cmd import DoitMain

    from winwheels.cli.doit.loader import Loader
    from winwheels.version import version

    if sys.argv[1:] == ["--version"]:
        print(f"winwheels {version()}")
        return
    sys.exit(DoitMain(Loader(program), config_filenames=()).run(sys.argv[1:]))
