import pytest
from support.visual_studio import StandIn

from winwheels.tools import vcvars


@pytest.fixture
def studio(project, monkeypatch):
    programs = project.root / "Program Files (x86)"
    monkeypatch.setenv("ProgramFiles(x86)", str(programs))
    monkeypatch.setenv("ProgramFiles", str(programs))
    vcvars.changes.cache_clear()
    return StandIn(programs)
