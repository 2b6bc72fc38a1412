"""`doit worker`: distccd, with the locked compiler and nothing else to run."""

import ipaddress
import os
import shutil
import stat
import sys
from collections.abc import Sequence
from pathlib import Path

from winwheels import console
from winwheels.compile.distcc import client
from winwheels.errors import CommandError, MachineError, UsageError
from winwheels.formats.tool_locks import DEFAULT_PYTHON
from winwheels.formats.toolchain import Toolchain
from winwheels.planning.locked_tools import python_kit, toolchain_kit
from winwheels.planning.plan import Kit
from winwheels.planning.toolchain_choice import check_host
from winwheels.system import files, process
from winwheels.tools import kits
from winwheels.wording import count
from winwheels.workdir import leases

if sys.platform != "win32":
    import pwd


def _network(typed: str) -> str:
    try:
        return str(ipaddress.ip_network(typed, strict=False))
    except ValueError:
        raise UsageError(
            f"'{typed}' is not an address or a network.", "Write 10.0.0.5 or 10.0.0.0/24."
        ) from None


def _require_public(path: Path) -> None:
    for folder in (path, *path.parents):
        if folder.exists() and not folder.stat().st_mode & stat.S_IXOTH:
            raise MachineError(
                f"distccd does not run as root, and no other user can reach the tools in {folder}.",
                "Run this as an ordinary user, or set WINWHEELS_CACHE to a folder that all can "
                "read, such as /var/cache/winwheels.",
            )


def _other_user() -> str:
    """Whom distccd becomes, if root starts it."""
    if sys.platform != "win32" and os.getuid() == 0:
        users = {user.pw_name for user in pwd.getpwall()}
        return "distccd" if "distccd" in users else "nobody"
    return ""


def _write_command(folder: Path, job_folder: Path, compiler: Kit, python: Kit) -> Path:
    """Write the one command that distccd may run. Gives the file that lists it."""
    script = folder / client.SCRIPT.name
    command = folder / client.command_name(compiler)
    command_list = folder / "commands"
    words: list[str | Path] = [
        kits.interpreter(python),
        "-IS",
        script,
        "serve",
        compiler.prefix,
        job_folder,
    ]
    files.write(script, client.SCRIPT.read_bytes())
    process.write_launcher(command, words)
    files.write(command_list, f"{command}\n")
    for path in (script, command_list):
        path.chmod(0o755)
    return command_list


def serve(
    toolchain: Toolchain, allow: Sequence[str], listen: str, port: int, jobs: int, *, offline: bool
) -> None:
    """Runs until it is interrupted."""
    if "mingw-cross" not in toolchain.lineage:
        raise UsageError(
            f"Workers serve mingw-cross, and not {toolchain.name}.", "Start one on Linux."
        )
    check_host(toolchain)
    networks = [_network(typed) for typed in allow]
    distccd = client.find("distccd")
    compiler, python = toolchain_kit(toolchain), python_kit(DEFAULT_PYTHON, "linux-64")
    if user := _other_user():
        _require_public(compiler.prefix)
    with leases.held() as folder:
        kits.fetch([compiler, python], offline=offline)
        kits.install(compiler)
        kits.install(python)
        folder.chmod(0o755)
        job_folder = folder / "jobs"
        job_folder.mkdir(0o700)
        if user:
            shutil.chown(job_folder, user)
        command_list = _write_command(folder, job_folder, compiler, python)

        daemon = [distccd, "--daemon", "--no-detach", "--log-stderr", "--log-level=info"]
        daemon += [f"--port={port}", f"--jobs={jobs}"]
        daemon += [f"--allow={network}" for network in networks]
        if listen:
            daemon.append(f"--listen={listen}")
        if user:
            daemon.append(f"--user={user}")
        env = {"PATH": os.defpath, "TMPDIR": str(job_folder), "DISTCC_CMDLIST": str(command_list)}
        console.say(f"{count(jobs, 'job')} on port {port}, for {', '.join(networks)}", "worker")
        with process.started(daemon, env=env, cwd=job_folder) as child:
            code = child.wait()
    raise CommandError(
        f"distccd ended (exit code {code}).",
        "Its own words are above. If the port is taken, choose another with --port.",
    )
