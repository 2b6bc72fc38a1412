import subprocess
import sys

import pytest
from ninja import BIN_DIR

from winwheels.compile.probe import require_tracked
from winwheels.errors import MachineError


def recorded_by_ninja(folder, prefix):
    """A stand-in compiler announces one header, with the words that /showIncludes would use."""
    (folder / "cl.py").write_text(f"print({prefix + ' tracked.h'!r}); open('p.obj', 'w')")
    (folder / "build.ninja").write_text(
        f'rule cl\n  deps = msvc\n  command = "{sys.executable}" cl.py\nbuild p.obj: cl\n'
    )
    options = {
        "cwd": folder,
        "capture_output": True,
        "text": True,
        "stdin": subprocess.DEVNULL,
    }
    subprocess.run([f"{BIN_DIR}/ninja"], check=True, **options)
    return subprocess.run([f"{BIN_DIR}/ninja", "-t", "deps"], check=True, **options).stdout


def test_headers_that_ninja_does_not_track_stop_the_build(tmp_path_factory):
    require_tracked(recorded_by_ninja(tmp_path_factory.mktemp("en"), "Note: including file:"))
    with pytest.raises(MachineError, match="English language pack"):
        require_tracked(
            recorded_by_ninja(tmp_path_factory.mktemp("fr"), "Remarque : inclusion du fichier :")
        )
