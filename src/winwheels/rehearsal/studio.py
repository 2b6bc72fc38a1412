"""The stand-in for Visual Studio: the real one's folders, made once from locked inputs."""

import shutil
from pathlib import Path

from winwheels import console
from winwheels.formats.source import Source
from winwheels.formats.tool_locks import DEFAULT_PYTHON, tool_lock
from winwheels.handover import program
from winwheels.planning.locked_tools import llvm_kit, openmp_kit, python_kit
from winwheels.planning.plan import Kit
from winwheels.rehearsal import sdk
from winwheels.rehearsal.handover import INSTALLATION, SDK, TOOLSET
from winwheels.system import files, places
from winwheels.tools import kits, visual_studio

_COMPLETE = "winwheels-complete"
_VC = f"{INSTALLATION}/VC"
_WINDOWS_KIT = "Program Files (x86)/Windows Kits/10"
_LLVM = f"{_VC}/Tools/Llvm/x64/bin"
_TOOLSET = f"{_VC}/Tools/MSVC/{TOOLSET}"
_PROGRAMS = {
    "Program Files (x86)/Microsoft Visual Studio/Installer": "vswhere",
    "Program Files/Git/cmd": "git",
    f"{_WINDOWS_KIT}/bin/{SDK}/x64": "rc mt",
    f"{_TOOLSET}/bin/Hostx64/x64": "cl link lib ml64",
    _LLVM: "clang-cl lld-link llvm-lib llvm-rc",
}


def winwheels_libraries() -> tuple[Source, ...]:
    """The Windows wheels of what winwheels itself imports."""
    return tool_lock("rehearsal").sets["winwheels"].sources(DEFAULT_PYTHON)


def _parts() -> tuple[Kit, Kit, Kit]:
    return llvm_kit(), python_kit(DEFAULT_PYTHON, "win-64"), openmp_kit("linux")


def _digest() -> str:
    """Of all that the stand-in is made from, this code included."""
    data = [sdk.HERE / "headers.toml", sdk.HERE / "vcvarsall.bat"]
    data += sorted([*sdk.HERE.glob("include/*"), *sdk.HERE.glob("runtime/*")])
    hashes = [
        files.sha256_of(path)
        for path in (*data, program.HANDOVER, Path(sdk.__file__), Path(__file__))
    ]
    return files.digest([kit.prefix.name for kit in _parts()], hashes)[:10]


def cxx_headers(stand_in: Path) -> Path:
    return stand_in / _TOOLSET / "include"


def install(*, offline: bool) -> Path:
    """Gives a folder that holds `Program Files` and `Program Files (x86)`."""
    digest = _digest()
    folder = places.tools() / f"visual-studio-{digest}"
    with files.locked(folder):
        is_made = (folder / _COMPLETE).exists()
        sources = [] if is_made else [sdk.LLVM]
        kits.fetch(_parts(), sources, offline=offline)
        for kit in _parts():
            kits.install(kit)
        if not is_made:
            console.say(f"making {folder.name}, a stand-in; this takes a minute or two", "tools")
            with console.progress("tools"), files.staged(folder) as partial:
                _make(partial, digest)
        folder.touch()  # for `doit cache`, which prunes by last use
    return folder


def _make(root: Path, digest: str) -> None:
    compiler, python, openmp = (kit.prefix for kit in _parts())
    made = sdk.Sdk(compiler, python, root / _TOOLSET, root / _WINDOWS_KIT, SDK)
    cxx_library, handover = made.make(), program.compiled(compiler)
    for folder, names in _PROGRAMS.items():
        for name in names.split():
            # A build tree knows its Visual Studio by the bytes of cl.exe.
            files.write(root / folder / f"{name}.exe", handover.read_bytes() + digest.encode())
    runtime = [cxx_library, *python.glob("vcruntime140*"), *python.glob("redist/*")]
    crt = [dll for dll in runtime if dll.name.startswith(("msvcp140", "vcruntime140"))]
    libraries = {
        f"{_VC}/Redist/MSVC/{TOOLSET}/x64/Microsoft.VC143.CRT": crt,
        f"{_TOOLSET}/bin/Hostx64/x64": crt,  # where a program that the build runs finds them
        f"{_TOOLSET}/lib/x64": [openmp / "Library/lib/libomp.lib"],
        _LLVM: [openmp / "Library/bin/libomp.dll"],
    }
    for folder, contents in libraries.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        for file in contents:
            shutil.copy(file, root / folder)
    script = (sdk.HERE / "vcvarsall.bat").read_text("ascii").replace("\n", "\r\n")
    script = script.format(toolset=TOOLSET, sdk=SDK)
    files.write(root / _VC / "Auxiliary/Build/vcvarsall.bat", script)
    files.write(root / INSTALLATION / visual_studio.STAND_IN_FILE, digest)
    files.remove(made.scratch)
    (root / _COMPLETE).touch()
