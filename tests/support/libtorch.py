"""PyTorch's real 2.6.0 source with every patch applied, and a way to look at it before one."""

import os
import subprocess
from contextlib import contextmanager

from cmake import CMAKE_BIN_DIR
from ninja import BIN_DIR as NINJA_BIN_DIR
from support.project import CHECKOUT

from winwheels.fetch.gather import gather
from winwheels.formats.request import Request
from winwheels.formats.source import Source
from winwheels.patch import hunks, series
from winwheels.planning.planner import make_plan
from winwheels.system.machine import this_machine
from winwheels.tools import kits

OFFICIAL = Source(
    pypi="torch-2.14.1-cp312-cp312-win_amd64.whl",
    sha256="38bee9f2a2ccfc6898172a5075e4ba52522fbe143eeb099674fc67ab390e858d",
)
TRIPLE = "x86_64-w64-mingw32"
LIBUV = "third_party/tensorpipe/third_party/libuv"
_LIBRARIES = (
    "cpuinfo",
    "flatbuffers/include",
    "fmt/include",
    "FP16",
    "FXdiv",
    "gloo",
    "ideep/mkl-dnn/cmake",
    "kineto/libkineto/include",
    "mimalloc",
    "mkl",
    "psimd",
    "pthreadpool",
)
_LOOKED_AT = (
    *("aten/src/ATen/core/", "aten/src/ATen/native/quantized/cpu/qnnpack/", "c10/", "cmake/"),
    *("torch/csrc/Export.h", LIBUV, *(f"third_party/{name}/" for name in _LIBRARIES)),
)


def plan_of(version, toolchain, recipe="libtorch", **flags):
    return make_plan(
        Request(recipe=recipe, version=version, toolchain=toolchain, **flags), this_machine()
    )


def patched(data, name, plan):
    for patch in plan.patches:
        for change in series.read(patch):
            if change.new == f"b/{name}":
                data = hunks.apply(data, change.hunks)
    return data


class PatchedTree:
    def __init__(self, folder, llvm):
        self.root, self.llvm, self._before = folder / "src", llvm, {}
        plan = plan_of("2.6.0", "mingw-cross", "torch")
        gather(plan.sources, offline=False)
        kits.fetch([plan.kits.openmp], offline=False)
        kits.install(plan.kits.openmp)
        self.openmp = plan.kits.openmp.prefix
        with series.unpacked(plan.sources, folder / "unpack") as tree:
            for patch in plan.patches:
                names = [change.old[2:] for change in series.read(patch) if change.old]
                self._before[patch.path.stem] = {n: tree.path(n).read_bytes() for n in names}
                series.apply_all(tree, [patch])
            self.names = set(tree.files)
            patched = {name for names in self._before.values() for name in names}
            for name in self.names:
                if name in patched or name.startswith(_LOOKED_AT):
                    tree.place(name, self.root / name)
        (self.root / "c10/macros/cmake_macros.h").write_text("")

    @contextmanager
    def before(self, patch):
        """Puts the files of a patch back as it found them."""
        now = {name: (self.root / name).read_bytes() for name in self._before[patch]}
        self._write(self._before[patch])
        try:
            yield
        finally:
            self._write(now)

    def _write(self, contents):
        for name, data in contents.items():
            (self.root / name).write_bytes(data)

    def text(self, name, start="", end="\0"):
        """A file, or its part from `start` up to `end`."""
        whole = (self.root / name).read_text()
        return whole[whole.index(start) :].partition(end)[0]

    def run(self, *command, cwd):
        path = os.pathsep.join([CMAKE_BIN_DIR, NINJA_BIN_DIR, str(self.llvm), os.defpath])
        env = {"PATH": path, "WINWHEELS_TOOLCHAIN": str(self.llvm.parent)}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.run(command, cwd=cwd, env=env, check=False, **output)

    def clang(self, folder, code, *flags):
        """Compiles for MinGW, and prints the assembly."""
        (folder / "probe.cpp").write_text(code)
        (library,) = self.llvm.parent.glob(f"lib/gcc/{TRIPLE}/*/include/c++")
        inner = ("fmt/include", "flatbuffers/include", "onnx")
        ours = (self.root, self.root / "aten/src", *(self.root / "third_party" / i for i in inner))
        return self.run(
            *("clang++", f"--target={TRIPLE}", "-std=c++17", "-S", "-o-", "probe.cpp", *flags),
            f"--sysroot={self.llvm.parent / TRIPLE / 'sysroot/usr'}",
            *(f"-isystem{path}" for path in (library, library / TRIPLE)),
            *(f"-I{path}" for path in (folder, *ours)),
            cwd=folder,
        )

    def script(self, folder, lines):
        (folder / "probe.cmake").write_text(lines)
        return self.run("cmake", "-P", "probe.cmake", cwd=folder)

    def project(self, folder, lines, **sources):
        """Configures and builds a CMake project with the real toolchain file, in `folder`/b."""
        start = "cmake_minimum_required(VERSION 3.24)\nproject(probe C CXX)\n"
        (folder / "CMakeLists.txt").write_text(start + lines)
        for name, code in sources.items():
            (folder / f"{name}.c").write_text(code)
        toolchain = CHECKOUT / "toolchains/mingw-cross.cmake"
        done = self.run("cmake", "-Bb", "-GNinja", "--toolchain", toolchain, cwd=folder)
        return done if done.returncode else self.run("ninja", "-Cb", cwd=folder)
