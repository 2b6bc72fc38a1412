"""NVIDIA's own nvcc 13.0 for Linux and cuobjdump for Windows, against which our tables and readers are checked."""

import re
import zipfile

from winwheels.formats.source import Source
from winwheels.planning.plan import Kit
from winwheels.system import process
from winwheels.tools import kits, wine

WHEELS = {
    "nvidia_cuda_cccl-13.0.85-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "e0da7ad981f3a8aff08241b5bfc1af868742a63e2762f53a5171c492ef242649",
    "nvidia_cuda_crt-13.0.88-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
    "nvidia_cuda_cuobjdump-13.5.76-py3-none-win_amd64.whl": "3aaab5912f19f9d6aa040ac4d550318f6e966ad2c56a4bf04033b40485e13bac",
    "nvidia_cuda_nvcc-13.0.88-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "56fe502eb77625a12f25172caa3cdddb4e4c8ba2c8c17dba44b164761b380f03",
    "nvidia_cuda_runtime-13.0.96-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "7f82250d7782aa23b6cfe765ecc7db554bd3c2870c43f3d1821f1d18aebf0548",
    "nvidia_nvvm-13.0.88-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl": "c5f41ffeb6466944a026dfa5317d7d85355c119bbec279205d22f1869d1054e0",
}


def program(name):
    kit = Kit.named("nvidia-for-tests", tuple(Source(pypi=n, sha256=h) for n, h in WHEELS.items()))

    def unpack(scratch, wheels):
        for wheel in wheels:
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(kit.prefix)
        for path in kit.prefix.glob("nvidia/cu13/**/bin/*"):
            path.chmod(0o755)

    kits.fetch([kit], offline=False)
    kits.install_in_place(kit, unpack)
    return kit.prefix / "nvidia/cu13/bin" / name


def targets_by_cuobjdump(windows, path):
    """Linux's reads no file of Windows."""
    words = [
        program("cuobjdump.exe"),
        "--all-fatbin",
        "--dump-resource-usage",
        wine.windows_path(path),
    ]
    done = process.capture([*windows.launcher, *words], env=windows.env)
    assert done.code == 0, done.errors
    found = re.findall(r"Fatbin (elf|ptx) code:\s+=+\s+arch = sm_(\w+)", done.output)
    return {f"{'sm' if kind == 'elf' else 'compute'}_{number}" for kind, number in found}
