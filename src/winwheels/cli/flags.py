"""The flags that say what to build."""

import re
import time
from pathlib import Path

from winwheels.cli import torch_flags
from winwheels.cli.verb import Arguments, Parser
from winwheels.errors import UsageError
from winwheels.formats.request import Request

_TAKEN_AS_TYPED = (
    *("recipe", "version", "variant", "quick", "rehearsal", "python", "offline", "debug_info"),
    *(
        "cuda",
        "cudnn",
        "torch_version",
        "cuda_arch",
        "toolchain",
        "toolset",
        "sdk",
        "visual_studio",
        "discard_edits",
    ),
)


def declare_toolchain(parser: Parser) -> None:
    parser.flag("--toolchain", "NAME", "default: msvc on Windows, mingw-cross on Linux")
    parser.flag("--toolset", "X.Y", "another MSVC toolset than the toolchain's")
    parser.flag("--sdk", "VERSION", "another Windows SDK than the toolchain's")
    parser.flag("--visual-studio", "DIR", "this installation, not the one that vswhere gives")
    parser.flag("--cuda", "X.Y", "use this CUDA toolkit; a folder names an installed one")
    parser.flag("--offline", "", "use only the cache and local mirrors")


def declare_choice(parser: Parser) -> None:
    variant = parser.add_mutually_exclusive_group()
    variant.add_argument(
        "--variant", metavar="NAME", default="", help="default: the recipe's first"
    )
    variant.add_argument("--static", action="store_true", help="short for --variant static")
    parser.flag("--quick", "", "unoptimised, for trying patches; the wheel's version says so")
    parser.flag("--python", "X.Y", "such as 3.13 or 3.14t; repeat it for more; default: 3.12")
    torch_flags.declare_version(parser)
    declare_toolchain(parser)


def declare_build(parser: Parser) -> None:
    parser.flag("--version", "V", "default: the highest that the toolchain can build")
    declare_choice(parser)
    torch_flags.declare_for_env(parser)
    parser.flag("--cuda-arch", "LIST", 'GPU targets, such as "8.6;9.0+PTX"', default=None)
    parser.flag("--cudnn", "", "with --cuda: use cuDNN too")
    parser.flag("--debug-info", "", "put PDBs beside the wheel, which is labelled pdb")
    parser.flag("--source", "DIR", "build this checkout as it is; the wheel is labelled dev")
    for_one_run = "set one of `options` for this run; the wheel is labelled dev"
    parser.flag("-D", "NAME=VALUE", for_one_run, dest="defines", action="append", default=[])
    declare_run(parser)


def declare_build_or_rehearsal(parser: Parser) -> None:
    declare_build(parser)
    parser.flag("--rehearsal", "", "that of rehearse:R with the same flags")


def declare_run(parser: Parser) -> None:
    parser.flag("--jobs", "N", "compilers at once; default: from cores and memory")
    parser.flag("--deadline", "TIME", "stop after, say, 5h30m, with exit code 75")
    parser.flag("--discard-edits", "", "move hand edits out of the work tree")
    parser.flag("--out", "DIR", "where wheels go; default: artifacts")
    parser.flag("--compare", "PATH", "lose nothing of this wheel or release; default: --out")
    parser.flag("--verbose", "", "show the output of CMake, the compilers and the tests live")
    parser.flag("--json", "", "print one JSON document on standard output")


def declare_mirror(parser: Parser) -> None:
    parser.flag("--mirror", "DIR", "also copy every input into this mirror folder")


def mirror_from(arguments: Arguments) -> Path | None:
    return whole_path(arguments.mirror) if arguments.mirror else None


def request_from(arguments: Arguments) -> Request:
    """A command that lacks a flag gets its default."""
    torch_flags.replace_for_env(arguments)
    given = vars(arguments)
    fields = {name: given[name] for name in _TAKEN_AS_TYPED if name in given}
    if given.get("static"):
        fields["variant"] = "static"
    if given.get("jobs"):
        fields["jobs"] = _jobs(given["jobs"])
    if given.get("deadline"):
        fields["deadline"] = time.time() + duration(given["deadline"])
    if given.get("source"):
        fields["source"] = whole_path(given["source"])
    if given.get("compare"):
        fields["compare"] = whole_path(given["compare"])
    fields["out"] = whole_path(given.get("out") or "artifacts")
    fields["defines"] = dict(map(_define, given.get("defines", ())))
    return Request(**fields)


def whole_path(typed: str) -> Path:
    return Path(typed).expanduser().resolve()


def _jobs(typed: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", typed) or int(typed) == 0:
        raise UsageError(f"--jobs is '{typed}'.", "Give a whole number above 0, such as 8.")
    return int(typed)


def _define(typed: str) -> tuple[str, str]:
    """As CMake takes it, so with or without a type."""
    found = re.fullmatch(r"([A-Za-z_][\w.+-]*)(?::[A-Z]+)?=(.*)", typed, re.DOTALL | re.ASCII)
    if not found:
        raise UsageError(f"-D is '{typed}'.", "Write NAME=VALUE, as in -D BUILD_TESTING=OFF.")
    return found[1], found[2]


def duration(typed: str) -> float:
    """Seconds, from 5h30m, 90m or 45s."""
    part = r"(\d+(?:[.,]\d+)?)\s*(h|m|s)(?:ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)?\s*"
    text = typed.strip().lower()
    if not re.fullmatch(f"(?:{part})+", text):
        raise UsageError(
            f"'{typed}' is not a length of time with its units.", "Write 5h30m, 90m or 45s."
        )
    units = {"h": 3600, "m": 60, "s": 1}
    return sum(float(n.replace(",", ".")) * units[unit] for n, unit in re.findall(part, text))
