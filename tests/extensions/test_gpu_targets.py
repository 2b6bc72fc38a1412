"""A setup.py's own list of GPUs, in the build.ninja that cpp_extension writes."""

import json
import runpy
import shutil
from pathlib import Path

import pytest

from winwheels.planning.backends import scripts

ASKED = "-gencode=arch=compute_89,code=sm_89"


@pytest.mark.parametrize(
    ("flags", "left"),
    [
        ("-O3 -gencode arch=compute_75,code=sm_75 -lineinfo", f"-O3 -lineinfo {ASKED}"),
        (f'-arch=sm_70 "-IC:/a b" {ASKED}', f'"-IC:/a b" {ASKED}'),
        ("-arch native", ASKED),
        (f"{ASKED} -O3", f"{ASKED} -O3"),
    ],
)
def test_only_the_targets_that_were_asked_for_are_compiled(tmp_path, flags, left):
    (tmp_path / "site.json").write_text(json.dumps({"gencode": [ASKED]}))
    (tmp_path / "python").mkdir()
    script = Path(scripts.__file__).with_name("rewrite_commands.py")
    site = runpy.run_path(shutil.copy(script, tmp_path / "python"))
    rules = tmp_path / "build.ninja"
    rules.write_text(f"cuda_post_cflags = {flags}\n")
    site["_rewrite_rules"](str(rules))
    assert rules.read_text() == f"cuda_post_cflags = {left}\n"
