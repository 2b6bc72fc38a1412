"""The adapter that has doit run our commands. No other package imports doit."""

import sys


def main(program: str = "winwheels") -> None:
    """`winwheels`: doit with our tasks, in any folder and with no dodo.py."""
    from doit.doit_cmd import DoitMain

    from winwheels.cli.doit.loader import Loader
    from winwheels.version import version

    if sys.argv[1:] == ["--version"]:
        print(f"winwheels {version()}")
        return
    sys.exit(DoitMain(Loader(program), config_filenames=()).run(sys.argv[1:]))
