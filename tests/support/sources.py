"""Small real projects."""

CMAKE = """\
cmake_minimum_required(VERSION 3.26)
project(hello C)
add_library(hello SHARED add.c other.c)
install(TARGETS hello DESTINATION {destination})
"""
LIBRARY = {
    "LICENSE": "Free to use.\n",
    "add.c": "__declspec(dllexport) int add(int a, int b) {\n  return a - b;\n}\n",
    "other.c": "int other(void) { return 1; }\n",
}
FIX = "--- a/add.c\n+++ b/add.c\n@@ -2 +2 @@\n-  return a - b;\n+  return a + b;\n"

PLAIN = LIBRARY | {"CMakeLists.txt": CMAKE.format(destination="lib")}
WITH_BACKEND = LIBRARY | {
    "CMakeLists.txt": CMAKE.format(destination="hello"),
    "hello/__init__.py": "from pathlib import Path\n\ndll_dir = Path(__file__).parent\n",
    "pyproject.toml": """\
[build-system]
requires = ["scikit-build-core"]
build-backend = "scikit_build_core.build"

[project]
name = "hello"
version = "1.0"
""",
}
SMOKE = """\
import ctypes
import hello

def test_adds():
    assert ctypes.CDLL(str(hello.dll_dir / "hello.dll")).add(2, 3) == 5
"""


def with_cmake(lines, source=PLAIN):
    return source | {"CMakeLists.txt": source["CMakeLists.txt"] + lines}
