"""Keeps Python from the calls that Wine 8 lacks, which end the process, or answers slowly.

This is a script for Windows Python under Wine, and winwheels never imports it. It is the
`sitecustomize` of smoke tests and of a rehearsal's Pythons, so it also reaches their children.
"""

import sys

if sys.platform == "win32":
    import _winapi
    import nt
    import os
    from importlib import _bootstrap_external

    def getppid() -> int:
        """Some releases of CPython ask PssCaptureSnapshot."""
        import ctypes  # here, or every start of Python would load it

        basics = (ctypes.c_size_t * 6)()  # PROCESS_BASIC_INFORMATION, which ends with the parent
        ask = ctypes.WinDLL("ntdll").NtQueryInformationProcess
        if status := ask(ctypes.c_void_p(-1), 0, basics, ctypes.sizeof(basics), None):
            raise OSError(f"NtQueryInformationProcess gave {status & 0xFFFFFFFF:#x}")
        return int(basics[5])

    vars(os)["getppid"] = vars(nt)["getppid"] = getppid
    vars(_winapi).pop("CopyFile2", None)  # shutil then copies by reading and writing
    # WMI is off in our Wine, and `platform` would wait two seconds for it before it asks elsewhere.
    sys.modules["_wmi"] = None  # type: ignore[assignment]
    os.environ.setdefault("KMP_AFFINITY", "disabled")  # Intel's OpenMP would make NUMA calls

    # An import makes about six calls of stat(), each of which is seven requests to Wine's server.
    # Our tools do not change while they run, so one listing serves a whole folder of theirs.
    # These functions use `nt`, since a test may have replaced what is in `os`.
    _TOOLS = os.path.join(os.path.dirname(sys.base_prefix), "")  # noqa: PTH118, PTH120
    _listings: dict[str, dict[str, os.DirEntry[str]]] = {}
    _Loader = _bootstrap_external.SourceFileLoader
    _usual_get_data = _Loader.get_data

    def _path_stat(path: str) -> os.stat_result:
        if str(path).startswith(_TOOLS):
            folder, _, name = str(path).rpartition("\\")
            if folder not in _listings:
                _listings[folder] = {entry.name: entry for entry in nt.scandir(f"{folder}\\")}
            if entry := _listings[folder].get(name):
                return entry.stat()
        return nt.stat(path)

    def _get_data(self: _Loader, path: str) -> bytes:
        if not str(path).startswith(_TOOLS):
            return _usual_get_data(self, path)
        file = nt.open(path, nt.O_RDONLY | nt.O_BINARY)  # open() would call fstat() twice
        try:
            return b"".join(iter(lambda: nt.read(file, 1 << 20), b""))
        finally:
            nt.close(file)

    vars(_bootstrap_external)["_path_stat"] = _path_stat
    _Loader.get_data = _get_data  # type: ignore[assignment, method-assign]
