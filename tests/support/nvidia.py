"""NVIDIA's own nvcc 13.0 and cuobjdump for Linux, against which our tables and readers are checked."""

import re
import subprocess
import zipfile

from winwheels.formats.source import Source
from winwheels.planning.plan import Kit
from winwheels.tools import kits

WHEELS = {
    "nvidia_cuda_cccl-13.0.85-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "e0da7ad981f3a8aff08241b5bfc1af868742a63e2762f53a5171c492ef242649",
    "nvidia_cuda_crt-13.0.88-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl": "2c8043c7c9e02492716426e9919fc78d2c5b3b2a7a768a88e952676b08aa55a4",
    "nvidia_cuda_cuobjdump-13.5.76-py3-none-manylinux2010_x86_64.manylinux_2_12_x86_64.whl": "192bc5e073d6cf5cb9d56a93802b00824bae5900cebcc43060a1416c3da7647a",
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


def targets_by_cuobjdump(path):
    command = [program("cuobjdump"), "--all-fatbin", "--dump-resource-usage", path]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", said)
    return {f"{'sm' if kind == 'elf' else 'compute'}_{number}" for kind, number in found}
