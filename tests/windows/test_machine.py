"""What Windows does differently: programs that stay running, and its settings."""

import sys

import psutil
import pytest

from winwheels.diagnose import doctor
from winwheels.system import process

pytestmark = pytest.mark.windows
# As cl does with vctip.exe, it starts a program and does not wait for it.
LEAVES_ONE = """\
from subprocess import DEVNULL, Popen
import sys
sleep = [sys._base_executable, "-c", "import time; time.sleep(300)"]
print(Popen(sleep, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL).pid)
"""


def test_what_a_command_leaves_running_ends_with_that_command():
    left = int(process.capture([sys._base_executable, "-c", LEAVES_ONE]).output)
    if psutil.pid_exists(left):
        assert not psutil.wait_procs([psutil.Process(left)], timeout=60)[1]


@pytest.mark.parametrize(("value", "state"), [(0, "ok"), (1, "missing"), (2, "note")])
def test_doctor_reports_smart_app_control(project, studio, monkeypatch, value, state):
    settings = {"VerifiedAndReputablePolicyState": value}
    monkeypatch.setattr(doctor, "_system_setting", lambda key, name: settings.get(name, 0))
    assert next(one for one in doctor.examine() if one.subject == "app control").state == state
