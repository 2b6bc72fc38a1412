"""The second half of doitw and doitw.cmd: make .venv from requirements.txt, then run doit in it."""

import hashlib
import os
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def lock(descriptor: int) -> None:
    """Wait until no other doitw is setting up. Closing the file lets go."""
    if sys.platform == "win32":
        import msvcrt

        while True:
            try:
                msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
                break
            except OSError:
                time.sleep(0.5)
    else:
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)


def set_up() -> None:
    inputs = [(ROOT / name).read_bytes() for name in ("requirements.txt", "pyproject.toml")]
    wanted = hashlib.sha256(b"".join([os.fsencode(ROOT), *inputs])).hexdigest()
    stamp = VENV / "winwheels-complete"
    VENV.mkdir(exist_ok=True)
    with (VENV / "winwheels.lock").open("a") as held:
        lock(held.fileno())
        if PYTHON.exists() and stamp.is_file() and stamp.read_text() == wanted:
            return
        print("setup   installing winwheels into .venv", file=sys.stderr, flush=True)
        venv.create(VENV, with_pip=True, symlinks=sys.platform != "win32")
        pip = [str(PYTHON), "-m", "pip", "install", "-q", "--no-deps", "--no-compile"]
        # Reinstalling also mends what a killed run left half done.
        for words in (
            ["--force-reinstall", "-r", "requirements.txt"],
            ["--no-build-isolation", "-e", "."],
        ):
            # A machine's constraints have no hashes, which pip refuses beside requirements that do.
            env = os.environ | {"PIP_CONSTRAINT": os.devnull, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
            done = subprocess.run(
                [*pip, *words],
                cwd=ROOT,
                env=env,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
            if done.returncode:
                sys.stderr.buffer.write(b"".join(done.stdout.splitlines(keepends=True)[-15:]))
                sys.exit(
                    "error: pip could not set up .venv. Correct what it names, and run this again."
                )
        stamp.write_text(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("error: winwheels needs Python 3.11 or later. Set PYTHON to the path of one.")
    try:
        set_up()
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: cannot set up {VENV}: {error}\nCheck the disk, and run this again.")
    command = [
        str(PYTHON),
        "-m",
        "doit" if Path.cwd().samefile(ROOT) else "winwheels",
        *sys.argv[1:],
    ]
    if sys.platform != "win32":
        os.execv(PYTHON, command)
    signal.signal(signal.SIGINT, lambda number, frame: None)  # Ctrl-C is the child's
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main()
