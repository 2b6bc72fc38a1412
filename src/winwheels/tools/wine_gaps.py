"""Keeps Python from the functions that Wine 8 lacks, whose call would end the process.

This is a script for Windows Python under Wine, and winwheels never imports it. It is the
`sitecustomize` of smoke tests and of a rehearsal's Pythons, so it also reaches their children.
"""

import sys

if sys.platform == "win32":
    import _winapi
    import nt
    import os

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
