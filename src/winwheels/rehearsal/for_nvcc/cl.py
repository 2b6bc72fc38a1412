"""nvcc calls cl to preprocess, to compile what its front end wrote, and to link."""

HEADERS = "C:/stand-in/for-nvcc"
# Nothing uses this static, whose initialiser registers the kernels. clang would drop it, and with
# it all GPU code, without a word.
_REGISTRAR = "__dummy_static_init__sti____cudaRegisterAll"


def is_preprocessing(words: list[str]) -> bool:
    return "-E" in words and "-D__CUDACC__" in words


def for_clang_cl(words: list[str], more: list[str]) -> list[str]:
    """`more` are the words of the variable _CL_."""
    ours = list(map(_in_clangs_words, more))
    if is_preprocessing(words):
        ours += [
            "-w",
            "/clang:-fuse-line-directives",
            f"-I{HEADERS}",
            "-FI",
            f"{HEADERS}/prelude.h",
        ]
        words = _without_toolsets_headers(words)
        words = [*words[:-1], "--", words[-1]]  # so that a path map matches the source's name
    elif any(word.endswith(".cudafe1.cpp") for word in words):
        ours += ["-w", "-FI", f"{HEADERS}/by_clang.h"]
        ours.append(f"-D{_REGISTRAR}=__attribute__((used)) {_REGISTRAR}")
    elif "-link" in words:
        words = sorted(words, key=lambda word: not word.startswith("-Fe"))  # it follows -link
        words.append("/nodefaultlib:libcpmt")
    if not any(word[1:5] == "std:" for word in words):
        ours += _default_dialect(words)
    return [*ours, *words]


def _without_toolsets_headers(words: list[str]) -> list[str]:
    """setuptools names their folder with -I, and they would hide the C headers behind ours."""
    kept: list[str] = []
    for word in words:
        if "/VC/Tools/MSVC/" not in word.replace("\\", "/"):
            kept.append(word)
        elif kept[-1:] == ["-I"]:
            kept.pop()
    return kept


def _default_dialect(words: list[str]) -> list[str]:
    """cl's is C++14, and libc++ needs C++17 here. CUB and CMake, which ask, are told C++14."""
    flags = ["/std:c++17"]
    if is_preprocessing(words):
        flags.append("-D_MSVC_LANG=201402L")
        if words[-1].endswith("CMakeCUDACompilerId.cu"):
            flags += ["-FI", f"{HEADERS}/as_cpp14.h"]
    return flags


def _in_clangs_words(word: str) -> str:
    if word.startswith("/pathmap:"):
        return f"/clang:-ffile-prefix-map={word.removeprefix('/pathmap:')}"
    return "-Qunused-arguments" if word == "/experimental:deterministic" else word
