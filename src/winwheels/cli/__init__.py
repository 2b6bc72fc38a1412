"""The commands, and the task graph that doit runs. Only this package imports doit."""

import sys


def main(program: str = "winwheels") -> None:
    """`winwheels`: doit with our tasks, in any folder and with no dodo.py."""
    from doit.doit_cmd import DoitMain

    from winwheels.cli.loader import Loader
    from winwheels.version import version

    if sys.argv[1:] == ["--version"]:
        print(f"winwheels {version()}")
        return
    sys.exit(DoitMain(Loader(program), config_filenames=()).run(sys.argv[1:]))
