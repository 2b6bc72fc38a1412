import pytest
from support.binaries import findings, wheel

from winwheels.audit import metadata
from winwheels.audit.package import read_package


def dependencies(folder, text):
    return metadata.dependencies(read_package(wheel(folder, {}, metadata=text)))


@pytest.mark.parametrize(
    "requirement",
    [
        "Torch (==2.6)",
        "torch (>=2.0.*)",
        'torch; sys_platform == "win32" or extra == "gpu"',
        'torch; extra != "slim"',
        'torch; "extra" not in platform_release',
        "torch @ file:///wheels/torch.whl;extra",
        'torch; python_version < "3.10"',
        'torch; platform_machine == "AMD64"\n  and os_name == "nt"',
    ],
)
def test_what_windows_installs_without_an_extra_is_a_dependency(tmp_path, requirement):
    assert dependencies(tmp_path, f"Requires-Dist: {requirement}\n") == ["torch"]


@pytest.mark.parametrize(
    "marker",
    [
        'extra == "gpu"',
        'os_name == "nt" and extra == "gpu"',
        'sys_platform == "linux"',
        'platform_machine == "x86_64"',
        'python_version < "3"',
        "extra == gpu",
        'os_name ~= "nt"',
    ],
)
def test_a_requirement_whose_marker_does_not_hold_is_no_dependency(tmp_path, marker):
    assert dependencies(tmp_path, f"Requires-Dist: torch; {marker}\n") == []


def test_the_description_declares_nothing(tmp_path):
    assert dependencies(tmp_path, "Requires-Dist: a\n\nRequires-Dist: b\n") == ["a"]


def test_the_first_of_a_repeated_field_is_compared_with_the_file_name(project):
    path = wheel(project.folder, {}, metadata="Name: y\nVersion: 2\n")
    assert findings(project, path) == []
    assert findings(project, path.rename("y-2-cp312-cp312-win_amd64.whl")) == [
        ("error", "bad-metadata", "Name"),
        ("error", "bad-metadata", "Version"),
    ]
