import os

import libtorch

with os.add_dll_directory(libtorch.dll_dir):
    from slope._slope import at

__all__ = ["at"]
