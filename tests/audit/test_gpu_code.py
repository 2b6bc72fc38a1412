import zipfile
from types import SimpleNamespace

import pytest

from winwheels import binary
from winwheels.audit import gpu
from winwheels.fetch import store
from winwheels.fetch.gather import gather
from winwheels.formats import cuda
from winwheels.formats.source import Source

RUNTIME = Source(
    pypi="nvidia_cuda_runtime-13.0.96-py3-none-win_amd64.whl",
    sha256="f79298c8a098cec150a597c8eba58ecdab96e3bdc4b9bc4f9983635031740492",
)


@pytest.mark.builds
def test_the_gpu_code_of_nvidias_own_static_library_is_found(tmp_path):
    """In an object, unlike in a DLL, its section keeps a name of more than eight letters."""
    gather([RUNTIME], offline=False)
    with zipfile.ZipFile(store.path_of(RUNTIME.sha256)) as wheel:
        (name,) = (name for name in wheel.namelist() if name.endswith("/cudadevrt.lib"))
        (path := tmp_path / "cudadevrt.lib").write_bytes(wheel.read(name))
    found = {arch.code for arch in binary.read_path(path).gpu}
    assert found == {f"sm_{number}" for number in (75, 80, 86, 89, 90, 100, 103, 110, 120, 121)}


def test_one_binary_cannot_make_up_for_what_another_lacks():
    def missing(**archs):
        binaries = {
            name: SimpleNamespace(gpu=set(cuda.parse_archs(typed, "13.0")) if typed else set())
            for name, typed in archs.items()
        }
        package = SimpleNamespace(name="a.whl", binaries=binaries)
        return [
            found.message for found in gpu.check([package], cuda.parse_archs("8.6 9.0", "13.0"))
        ]

    assert missing(dll="8.6 9.0", plain="") == []
    assert missing(dll="8.6 9.0", lib="8.6") == ["sm_90 was asked for, and lib holds sm_86"]
    assert missing(plain="")[0] == "sm_86 was asked for, and the binaries hold no GPU code"
