import pytest
from msgspec.structs import replace
from support.binaries import Workshop

from winwheels.errors import WheelError
from winwheels.formats.recipe import Acceptance
from winwheels.formats.request import Request
from winwheels.planning.planner import make_plan
from winwheels.system import files
from winwheels.system.machine import this_machine
from winwheels.wheel import debug_info


@pytest.mark.builds
def test_only_a_binary_that_came_ready_made_may_lack_its_pdb(project, llvm):
    pdbs, content = project.root / "pdbs", project.root / "content"
    make = Workshop(llvm, project.root / "workshop")
    of_source, of_need = make.dll("theirs.dll"), make.dll("needed.dll")
    project.recipe({"theirs.dll": of_source})
    project.ok("patch:hello", "--debug-info")
    plan = make_plan(Request(recipe="hello", debug_info=True), this_machine())
    files.write(plan.folders.needs / "base/needed.dll", of_need)
    files.write(content / "a/renamed.dll", of_source)
    files.write(content / "a/needed.dll", of_need)
    files.write(content / "a/stripped.dll", make.dll("stripped.dll"))
    files.write(content / "a/ours.dll", make.dll("ours.dll", more=["/debug"]))
    files.move(make.folder / "ours.pdb", plan.folders.build / "ours.pdb")

    with pytest.raises(WheelError, match=r"no PDB for a/stripped\.dll\.\n"):
        debug_info.collect(plan, content, pdbs)
    accept = (Acceptance("no-pdb", "it is stripped", "stripped.dll"),)
    debug_info.collect(replace(plan, wheel=replace(plan.wheel, accept=accept)), content, pdbs)
    assert [name for name, _ in files.walk(pdbs)] == ["a/ours.pdb"]
