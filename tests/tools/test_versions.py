from msgspec.structs import replace

from winwheels.formats.toolchain import find_toolchain
from winwheels.planning.plan import Toolkit
from winwheels.system import files
from winwheels.tools import visual_studio
from winwheels.tools.versions import machine_versions


def test_a_locked_toolchain_takes_nothing_from_the_machine(project):
    assert machine_versions(find_toolchain("mingw-cross"), None) == {}


def test_a_named_installation_gives_its_whole_toolset_and_says_if_it_is_a_stand_in(
    project, monkeypatch
):
    root = project.root / "studio"
    files.write(root / "VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64/cl.exe", "")
    toolchain = replace(find_toolchain("msvc"), visual_studio=str(root), toolset="14.44")
    monkeypatch.setattr(visual_studio, "sdks", lambda: [toolchain.sdk])
    real = {"toolset": "14.44.35207", "sdk": toolchain.sdk}
    assert machine_versions(toolchain, Toolkit("12.8")) == real | {
        "cuda": "12.8",
        "cuda_toolkit": "installed",
    }
    files.write(root / visual_studio.STAND_IN_FILE, "0123456789")
    assert machine_versions(toolchain, None) == real | {"stand_in": "0123456789"}
