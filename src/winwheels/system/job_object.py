"""Windows job objects, which end all the processes that a command started.

cl and link leave vctip.exe and mspdbsrv.exe running for minutes, and those hold folders that the
next stage renames or deletes.
"""

import sys

if sys.platform == "win32":
    import ctypes
    import struct
    from collections.abc import Iterator
    from contextlib import ExitStack, contextmanager
    from ctypes.wintypes import HANDLE
    from functools import cache

    CREATE_SUSPENDED = 0x4
    _EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
    _ACCESS = 0x1 | 0x100 | 0x800  # PROCESS_TERMINATE, PROCESS_SET_QUOTA, PROCESS_SUSPEND_RESUME

    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = HANDLE

    def _checked(result: int | None) -> int:
        if not result:
            raise ctypes.WinError(ctypes.get_last_error())
        return result

    def _job_of(process: HANDLE) -> HANDLE:
        """Put a process in a new job. Windows ends the job's processes when its handle closes."""
        job = HANDLE(_checked(_kernel32.CreateJobObjectW(None, None)))
        limits = struct.pack("<16xI124x", _KILL_ON_CLOSE)  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
        _checked(_kernel32.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, len(limits)))
        _checked(_kernel32.AssignProcessToJobObject(job, process))
        return job

    @cache
    def join() -> None:
        """Make every later child end with this process, also one that has no job of its own yet."""
        _job_of(HANDLE(-1))

    @contextmanager
    def running(pid: int) -> Iterator[None]:
        """Resume a child that was started suspended. All that it starts ends with the block."""
        with ExitStack() as handles:
            process = HANDLE(_checked(_kernel32.OpenProcess(_ACCESS, False, pid)))
            handles.callback(_kernel32.CloseHandle, process)
            handles.callback(_kernel32.CloseHandle, _job_of(process))
            ctypes.WinDLL("ntdll").NtResumeProcess(process)
            yield
