"""Folders that belong to this user, in places where any user can make one."""

import sys
from pathlib import Path

if sys.platform == "win32":
    import ctypes
    from ctypes import byref, c_void_p, sizeof, wintypes

    _FILE, _OWNER = 1, 1  # SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION
    _TOKEN, _USER = c_void_p(-4), 1  # this process's token, TokenUser
    _ACCESS_DENIED = 5
    _TRUSTED = ("S-1-5-18", "S-1-5-32-544")  # the system, and the Administrators group
    _api = ctypes.WinDLL("advapi32", use_last_error=True)
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)

    class _SecurityAttributes(ctypes.Structure):
        _fields_ = (("size", wintypes.DWORD), ("descriptor", c_void_p), ("inherit", wintypes.BOOL))

    def _check(succeeded: int) -> None:
        if not succeeded:
            raise ctypes.WinError(ctypes.get_last_error())

    def _sid_text(sid: c_void_p) -> str:
        text = wintypes.LPWSTR()
        _check(_api.ConvertSidToStringSidW(sid, byref(text)))
        try:
            return text.value or ""
        finally:
            _kernel32.LocalFree(text)

    def _user() -> str:
        user, size = (c_void_p * 32)(), wintypes.DWORD()  # it begins with a pointer to the SID
        _check(_api.GetTokenInformation(_TOKEN, _USER, user, sizeof(user), byref(size)))
        return _sid_text(c_void_p(user[0]))

    def make_private(folder: Path) -> None:
        """Make a folder for this user, the system and the administrators.

        `mkdir(0o700)` grants access to the owner. In an administrator's prompt the owner is the
        Administrators group, and the same user's ordinary prompt would then be locked out.
        """
        # In SDDL: allow full access, also to all inside. D:P inherits nothing from the parent.
        grants = "".join(f"(A;OICI;FA;;;{who})" for who in (_user(), "SY", "BA"))
        descriptor = c_void_p()
        convert = _api.ConvertStringSecurityDescriptorToSecurityDescriptorW
        _check(convert(f"D:P{grants}", 1, byref(descriptor), None))
        try:
            attributes = _SecurityAttributes(sizeof(_SecurityAttributes), descriptor, False)
            _check(_kernel32.CreateDirectoryW(str(folder), byref(attributes)))
        finally:
            _kernel32.LocalFree(descriptor)

    def is_ours(folder: Path) -> bool:
        """Ours, or the administrators', who can change any folder. A FAT disk has no owners."""
        owner, descriptor = c_void_p(), c_void_p()
        code = _api.GetNamedSecurityInfoW(
            str(folder), _FILE, _OWNER, byref(owner), None, None, None, byref(descriptor)
        )
        if code or not owner:
            return bool(code != _ACCESS_DENIED)
        try:
            return _sid_text(owner) in (_user(), *_TRUSTED)
        finally:
            _kernel32.LocalFree(descriptor)

else:
    import os

    def make_private(folder: Path) -> None:
        folder.mkdir(mode=0o700)

    def is_ours(folder: Path) -> bool:
        return folder.lstat().st_uid == os.getuid()
