"""libtorch's patches, on the real files: each fault shows before its patch, and not after."""

import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from cmake import CMAKE_BIN_DIR
from support.libtorch import LIBUV, OFFICIAL, PatchedTree, patched, plan_of

from winwheels import binary
from winwheels.fetch import store
from winwheels.patch import series
from winwheels.system import files
from winwheels.tools import environment, wine

pytestmark = pytest.mark.builds

SCRIPT = "cmake/Modules_CUDA_fix/upstream/FindCUDA/select_compute_arch.cmake"
AOTI = "torch/csrc/inductor/aoti_torch/c/macros.h"


@pytest.fixture(scope="module")
def tree(tmp_path_factory, llvm):
    """Every patch of 2.6.0 applies on the way, torch's too."""
    return PatchedTree(tmp_path_factory.mktemp("libtorch"), llvm)


@pytest.fixture(scope="module")
def real(tree):
    """Version -> name -> the stock file and ours."""
    old = {}
    for patch, name in (
        ("0001-gencode-lists", SCRIPT),
        ("0101-exports-by-visibility", "c10/macros/Export.h"),
    ):
        with tree.before(patch):
            stock = tree.text(name).encode()
        old[name] = stock, tree.text(name).encode()
    with zipfile.ZipFile(store.obtain(OFFICIAL, offline=False)) as wheel:
        stock = {
            SCRIPT: wheel.read(SCRIPT.replace("cmake/", "torch/share/cmake/Caffe2/", 1)),
            AOTI: wheel.read(f"torch/include/{AOTI}"),
        }
    plan = plan_of("2.14.1", "msvc")
    return {
        "2.6.0": old,
        "2.14.1": {name: (data, patched(data, name, plan)) for name, data in stock.items()},
    }


def test_a_patched_source_is_in_no_batch_so_editing_its_patch_recompiles_it_alone(tree):
    rows = map(str.split, tree.text("cmake/batches.txt").splitlines())
    batched = {f"{folder}/{name}" for _, folder, *names in rows for name in names}
    plan = plan_of("2.6.0", "mingw-cross", "torch")
    patches = [patch for patch in plan.patches if patch.path.stem[:4] != "0118"]  # for batches
    changed = {change.new[2:] for patch in patches for change in series.read(patch)}
    assert len(batched) > 800 and batched <= tree.names - changed


def nvcc_flags(folder, script, typed):
    (folder / "select.cmake").write_bytes(script)
    lines = f'set(CUDA_VERSION 13.0)\ninclude(select.cmake)\ncuda_select_nvcc_arch_flags(flags [=[{typed}]=])\nmessage(STATUS "${{flags}}")\n'
    (folder / "run.cmake").write_text(lines)
    done = subprocess.run(
        [Path(CMAKE_BIN_DIR, "cmake"), "-P", "run.cmake"],
        cwd=folder,
        capture_output=True,
        text=True,
        check=False,
    )
    return None if done.returncode else done.stdout.strip().removeprefix("-- ").split(";")


LISTS = {
    "9.0a(9.0)": "sm_90a",
    "8.6,8.9": "sm_86 sm_89",
    "8.6+ptx": "sm_86 compute_86",
    "sm_86": "sm_86",
    '"75 120+PTX"': "sm_75 sm_120 compute_120",
}


@pytest.mark.parametrize(
    ("version", "typed", "codes"),
    [(v, *row) for v in ("2.6.0", "2.14.1") for row in LISTS.items()]
    + [("2.6.0", "12.0f", "sm_120f")],
)
def test_gencode_lists_fail_on_the_stock_script_and_pass_on_ours(
    real, tmp_path, version, typed, codes
):
    stock, ours = (nvcc_flags(tmp_path, script, typed) for script in real[version][SCRIPT])
    right = [
        word
        for code in codes.split()
        for word in ("-gencode", f"arch=compute_{code.split('_')[1]},code={code}")
    ]
    assert ours == right and stock != right


def test_nvcc_takes_what_the_patched_script_gives(real, tmp_path, nvcc):
    (tmp_path / "k.cu").write_text("__global__ void k() {}\n")
    flags = nvcc_flags(tmp_path, real["2.6.0"][SCRIPT][1], "sm_86, 8.9+ptx 9.0a(9.0)")
    subprocess.run([nvcc, "--fatbin", "k.cu", *flags], cwd=tmp_path, check=True)
    assert {arch.code for arch in binary.read_path(tmp_path / "k.fatbin").gpu} == {
        "sm_86",
        "sm_89",
        "compute_89",
        "sm_90a",
    }


def calls_through_import_table(llvm, folder, header, macro, target, shared):
    for name in ("torch/headeronly/macros", "c10/macros"):
        (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / name / "cmake_macros.h").write_text("#define C10_BUILD_SHARED_LIBS\n" * shared)
    (folder / "api.h").write_bytes(header)
    (folder / "user.cpp").write_text(
        f'#include "api.h"\n{macro} int f();\nint g() {{ return f(); }}\n'
    )
    command = [
        llvm / "clang",
        f"--target=x86_64-{target}",
        "-ffreestanding",
        "-I.",
        "-S",
        "-o-",
        "user.cpp",
    ]
    return (
        "__imp_"
        in subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    )


def test_aoti_is_not_dllimport_in_a_static_build(real, llvm, tmp_path):
    def imported(header, shared):
        return calls_through_import_table(
            llvm, tmp_path, header, "AOTI_TORCH_EXPORT", "pc-windows-msvc", shared
        )

    stock, ours = real["2.14.1"][AOTI]
    assert (imported(stock, False), imported(ours, False), imported(ours, True)) == (
        True,
        False,
        True,
    )


def test_mingw_objects_serve_both_variants(real, llvm, tmp_path):
    stock, ours = real["2.6.0"]["c10/macros/Export.h"]
    assert [
        calls_through_import_table(llvm, tmp_path, h, "TORCH_API", "w64-mingw32", True)
        for h in (stock, ours)
    ] == [True, False]


def compiled(*names, then="", flags=()):
    """A probe that compiles real files, with stand-ins for the headers that need a build."""

    def probe(tree, folder):
        files.write(folder / "ATen/ATen.h", "")
        files.write(folder / "ATen/Utils.h", "#define AT_DISALLOW_COPY_AND_ASSIGN(type)")
        files.write(folder / "onnx/checker.h", "#define fail_check(text) throw text")
        return tree.clang(folder, "".join(f"#include <{name}>\n" for name in names) + then, *flags)

    return probe


def configured(template):
    def probe(tree, folder):
        lines = "set(CMAKE_CXX_COMPILER /builder/clang)\nset(IMPL /builder/k.cpp)\n"
        lines += f'configure_file("{tree.root / template}" made)\n'
        return tree.script(folder, lines + 'file(READ made text)\nmessage("${text}")')

    return probe


def mimalloc_turned_off(tree, folder):
    lines = tree.text("CMakeLists.txt", "option(USE_MIMALLOC ", "endif()") + "endif()\n"
    return tree.script(folder, f'set(WIN32 1)\n{lines}message("mimalloc: ${{USE_MIMALLOC}}")')


def windows_h_with_the_top_level_flags(tree, folder):
    flags = tree.text("CMakeLists.txt", "option(USE_MIMALLOC ", "if(USE_CCACHE)")
    code = (
        "#include <windows.h>\n#include <winsock2.h>\n#include <math.h>\ndouble interface = M_PI;"
    )
    return tree.project(folder, flags + "add_library(user user.c)", user=code)


def sleef_generator(tree, folder):
    lines = tree.text("third_party/sleef/CMakeLists.txt", "function(add_host_exe", "endfunction")
    lines += (
        "endfunction()\nset(SLEEF_HOST_C_COMPILER clang)\nadd_host_executable(mkalias mkalias.c)\n"
    )
    lines += "add_custom_target(made ALL COMMAND $<TARGET_FILE:mkalias>)"
    return tree.project(folder, lines, mkalias="int main(void) { return 0; }")


def file_lock(tree, folder):
    code = tree.text("torch/csrc/distributed/c10d/FileStore.cpp", "#define LOCK_EX", "#endif")
    headers = "#include <cerrno>\n#include <windows.h>\n#include <io.h>\n"
    return tree.clang(folder, headers + code, "-Werror=missing-prototypes")


def gloo(tree, folder):
    lines = "set(CMAKE_POLICY_VERSION_MINIMUM 3.5)\nset(BUILD_TEST OFF)\n"
    lines += f'add_subdirectory("{tree.root}/{LIBUV}" uv EXCLUDE_FROM_ALL)\n'
    lines += f'add_subdirectory("{tree.root}/third_party/gloo" gloo EXCLUDE_FROM_ALL)\n'
    lines += 'get_target_property(sources gloo SOURCES)\nlist(FILTER sources INCLUDE REGEX "/(win|file_store|types|uv/address).cc")\n'
    lines += "add_library(some ${sources})\nlist(LENGTH sources count)\nif(NOT count EQUAL 4)\nmessage(FATAL_ERROR no_transport)\nendif()\n"
    lines += f'target_include_directories(some PRIVATE "{tree.root}/third_party/gloo" b/gloo)\n'
    return tree.project(folder, lines + "target_link_libraries(some uv_a)")


def libuv_for_gloo(tree, folder):
    lines = tree.text("cmake/Dependencies.cmake", "set(GLOO_USE_CUDA_TOOLKIT", "# Here is")
    start = (
        'set(ENV{libuv_ROOT} uv)\nmacro(add_subdirectory name)\nmessage("[${name}]")\nendmacro()\n'
    )
    return tree.script(folder, start + lines)


def dll_with_mkl(tree, folder):
    mkl = tree.root / "third_party/mkl"
    lines = (
        f'list(APPEND CMAKE_MODULE_PATH "{tree.root}/cmake/Modules")\nset(INTEL_MKL_DIR "{mkl}")\n'
    )
    lines += f'set(OpenMP_libomp_LIBRARY "{tree.openmp}/Library/lib/libomp.lib")\n'
    lines += (
        "set(USE_STATIC_MKL OFF)\nfind_package(MKL REQUIRED)\nadd_library(user SHARED user.c)\n"
    )
    lines += "set_property(TARGET mkl_startup PROPERTY C_VISIBILITY_PRESET hidden)\n"
    lines += "target_link_libraries(user ${MKL_LIBRARIES} -Wl,--export-all-symbols)"
    done = tree.project(folder, lines, user="void dgesv_(void);\nvoid solve(void) { dgesv_(); }")
    if done.returncode == 0:
        listed = tree.run("llvm-readobj", "--coff-exports", "b/libuser.dll", cwd=folder).stdout
        assert re.findall(r"Name: (.+)", listed) == ["solve"]
    return done


def onednn_flags(tree, folder):
    scripts = "third_party/ideep/mkl-dnn/cmake"
    lines = tree.text(f"{scripts}/utils.cmake", "macro(append ", "endmacro()") + "endmacro()\n"
    lines += tree.text(f"{scripts}/SDL.cmake", "# The flags that")
    user = "#if __SSP_ALL__\n#error every stack is checked\n#endif\nint main(void) {}"
    return tree.project(folder, lines + "add_executable(user user.c)", user=user)


def onednn_year_in_2001(tree, folder):
    script = "third_party/ideep/mkl-dnn/cmake/version.cmake"
    lines = "set(ENV{SOURCE_DATE_EPOCH} 1000000000)\n"
    lines += tree.text(script, "if(WIN32)", "set(VERSION_RESOURCE_FILE") + "endif()\n"
    lines += "add_custom_target(say ALL echo year ${DNNL_VERSION_YEAR})"
    return tree.project(folder, lines)


def kineto_finds_fmt(tree, folder):
    name = "third_party/kineto/libkineto/CMakeLists.txt"
    return tree.project(
        folder, tree.text(name, "target_compile_options(kineto_api", "set(FMT_").partition("\n")[2]
    )


def rewritten_protobuf_source(tree, folder):
    (folder / "a.pb.cc").write_text("PROTOBUF_CONSTEXPR Model::Model() {}\n")
    lines = f'set(FILENAME a.pb.cc)\ninclude("{tree.root}/cmake/ProtoBufPatch.cmake")\n'
    return tree.script(folder, lines + 'file(READ a.pb.cc text)\nmessage("[${text}]")')


def qnnpack(tree, folder):
    lines = "set(CMAKE_POLICY_VERSION_MINIMUM 3.5)\n"
    for name in ("cpuinfo", "FP16", "FXdiv", "psimd", "pthreadpool"):
        lines += f'set({name.upper()}_SOURCE_DIR "{tree.root}/third_party/{name}")\n'
    for name in ("TESTS", "BENCHMARKS"):
        lines += f'set(PYTORCH_QNNPACK_BUILD_{name} OFF CACHE BOOL "")\n'
    source = tree.root / "aten/src/ATen/native/quantized/cpu/qnnpack"
    lines += f'add_compile_options(-O2)\nadd_subdirectory("{source}" q EXCLUDE_FROM_ALL)\n'
    lines += f'add_executable(layers "{Path(__file__).with_name("quantized_layers.cc")}")\n'
    lines += f'target_include_directories(layers PRIVATE "{source}/src")\n'
    return tree.project(
        folder, lines + "target_link_libraries(layers pytorch_qnnpack cpuinfo fp16)"
    )


def output_of(program, folder):
    said = folder / "said"
    with wine.windows(environment.bare(folder, folder)) as windows, said.open("w") as file:
        command = [*windows.launcher, folder / f"b/{program}.exe"]
        subprocess.run(command, env=windows.env, stdout=file, check=True)
    return said.read_text()


def large_block_again(tree, folder):
    source = tree.root / "third_party/mimalloc"
    lines = f'add_executable(user user.c "{source}/src/static.c")\n'
    lines += f'include_directories("{source}/include")\nadd_compile_definitions(NDEBUG)\n'
    user = """
        #include <mimalloc.h>
        #include <stdio.h>
        int main(void) {
          mi_option_set(mi_option_decommit_delay, 600000); // so that the clock plays no part
          char *weights = mi_malloc(1), *first = mi_malloc_aligned(100 << 20, 64);
          first[50 << 20] = 1;
          mi_free(first);
          char *second = mi_malloc_aligned(100 << 20, 64);
          fputs(second[50 << 20] ? "reused" : "fresh pages", stdout);
        }"""
    built = tree.project(folder, lines + "target_link_libraries(user psapi bcrypt)", user=user)
    assert built.returncode == 0, built.stdout
    return output_of("user", folder)


# Patch -> a probe, and the fault as the probe prints it.
FAULTS = {
    "0003-compiler-path-in-build-strings": (configured("caffe2/core/macros.h.in"), "/builder/"),
    "0004-kernel-includes-by-relative-path": (
        configured("cmake/IncludeSource.cpp.in"),
        "/builder/",
    ),
    "0102-mimalloc-optional": (mimalloc_turned_off, "mimalloc: ON"),
    "0103-windows-h-macros": (windows_h_with_the_top_level_flags, r"error: .*\n.*interface"),
    "0104-header-name-case": (compiled("c10/util/tempfile.cpp"), "'Windows.h' file not found"),
    "0105-windows-not-msvc": (
        compiled("c10/util/env.cpp", "c10/core/impl/alloc_cpu.cpp"),
        "(?s)undeclared identifier 'setenv'.*undeclared identifier 'posix_memalign'",
    ),
    "0107-fallthrough-address": (
        compiled(
            "ATen/core/boxing/BoxedKernel.h",
            then="bool f(c10::BoxedKernel& kernel) { return kernel.isFallthrough(); }",
        ),
        "_ZN3c1018fallthrough_kernelE",
    ),
    "0108-missing-includes": (
        compiled("c10/util/tempfile.cpp"),
        "undeclared identifier '_SH_DENYNO'",
    ),
    "0109-missing-prototypes": (
        compiled(
            "torch/csrc/jit/codegen/fuser/cpu/temp_file.h", flags=["-Werror=missing-prototypes"]
        ),
        "no previous prototype for function 'wmkstemps'",
    ),
    "0110-onnx-optional-macro": (
        compiled(
            "onnx/common/path.h",
            then="enum Kind { OPTIONAL = 1 };",
            flags=["-DONNX_NAMESPACE=onnx"],
        ),
        "error: expected identifier",
    ),
    "0111-sleef-host-tools": (sleef_generator, "/bin/mkalias: not found"),
    "0113-demangle": (
        compiled("c10/util/Type_demangle.cpp", "c10/util/Type_no_demangle.cpp"),
        r"(?s)\A(?!.*__cxa_demangle).*_ZN3c108demangle",
    ),
    "0115-libuv-from-source": (libuv_for_gloo, r"\A\[.*/gloo\]"),
    "0116-flock-prototype": (file_lock, "no previous prototype for function 'flock_'"),
    "0119-gloo": (gloo, "no_transport"),
    "0120-mkl": (dll_with_mkl, "MKL library not found"),
    "0121-onednn-flags": (onednn_flags, "error: every stack is checked"),
    "0122-kineto": (
        compiled("windows.h", "third_party/kineto/libkineto/include/IActivityProfiler.h"),
        "error: expected identifier",
    ),
    "0201-flatbuffers-version": (
        compiled("torch/csrc/jit/serialization/mobile_bytecode_generated.h"),
        "Non-compatible flatbuffers version",
    ),
    "0202-protobuf-constexpr": (rewritten_protobuf_source, r"\[ Model::Model"),
    "0203-kineto-fmt": (kineto_finds_fmt, "Findfmt.cmake"),
    "0204-onednn-year": (onednn_year_in_2001, "year 2001"),
}


@pytest.mark.parametrize("patch", FAULTS)
def test_the_fault_shows_before_its_patch_and_not_after(tree, tmp_path_factory, patch):
    probe, fault = FAULTS[patch]
    with tree.before(patch):
        stock = probe(tree, tmp_path_factory.mktemp("stock"))
    ours = probe(tree, tmp_path_factory.mktemp("ours"))
    assert re.search(fault, stock.stdout), stock.stdout
    assert ours.returncode == 0 and not re.search(fault, ours.stdout), ours.stdout


def test_qnnpack_builds_for_windows_and_its_kernels_are_exact(tree, tmp_path_factory):
    with tree.before("0106-qnnpack-on-windows"):
        stock = qnnpack(tree, tmp_path_factory.mktemp("stock"))
    assert "Unrecognized CMAKE_SYSTEM_PROCESSOR = AMD64" in stock.stdout
    ours = qnnpack(tree, folder := tmp_path_factory.mktemp("ours"))
    assert ours.returncode == 0, ours.stdout
    flags = Path("/proc/cpuinfo").read_text().split()
    kernels = [name for name in ("avx512_vnni", "avx2", "sse2") if name in flags]
    exact = [f"{name}: 180 of 180 linear, 120 of 120 conv" for name in kernels]
    assert output_of("layers", folder).splitlines() == exact


def test_mimalloc_gives_the_memory_of_a_large_tensor_to_the_next(tree, tmp_path_factory):
    with tree.before("0405-mimalloc-reuses-large-tensors"):
        assert large_block_again(tree, tmp_path_factory.mktemp("stock")) == "fresh pages"
    assert large_block_again(tree, tmp_path_factory.mktemp("ours")) == "reused"


def test_every_patch_that_mends_a_fault_has_a_test():
    """03xx and 04xx are for speed, which benchmarks/ measures."""
    patches = {patch.path.stem for patch in plan_of("2.6.0", "mingw-cross").patches}
    without_probe = {name[:4] for name in patches - set(FAULTS) if name < "03"}
    # Each has a test of its own above, but 0118: without it, no smoke test can load torch_cpu.dll.
    assert without_probe == {"0001", "0002", "0101", "0106", "0118"}
