"""Lets a build tree carry on at another path, or with its tools at another path.

Text that names the old place is rewritten, and keeps its time. Anything else that names it is
removed, for Ninja to make again. Then CMake configures anew, and finds the same commands.
"""

import re
from pathlib import Path

from winwheels import console
from winwheels.compile.incremental import ninja
from winwheels.handover.drives import END_OF_NAME
from winwheels.planning.plan import Plan
from winwheels.system import files, places, process
from winwheels.workdir import source_tree, stage

_NOTE = "winwheels-place.json"


def _here(plan: Plan) -> list[str]:
    return [plan.folders.root.as_posix(), plan.kits.build.prefix.parent.as_posix()]


def _spellings(path: str) -> list[bytes]:
    """As CMake, cmd.exe and C write a path, each also as Ninja does."""
    spellings = []
    for slash in ("/", "\\", "\\\\"):
        for colon in (":", "$:"):
            spellings.append(path.replace("/", slash).replace(":", colon).encode())
    return spellings


def rewriter(old: list[str], new: list[str]) -> ninja.Rewrite:
    """A function that replaces each old path by its new one, in the same spelling."""
    ignores_case = places.HOST == "windows"
    fold = bytes.lower if ignores_case else bytes
    table = {}
    for old_path, new_path in zip(old, new, strict=True):
        if old_path != new_path:
            for before, after in zip(_spellings(old_path), _spellings(new_path), strict=True):
                table[fold(before)] = after
    longest_first = sorted(table, key=len, reverse=True)  # one path may lie inside the other
    any_path = b"|".join(map(re.escape, longest_first))
    flags = re.IGNORECASE if ignores_case else re.NOFLAG
    pattern = re.compile(b"(?:" + any_path + b")" + END_OF_NAME.encode(), flags)

    def rewrite(data: bytes) -> bytes:
        folded = fold(data)
        if not any(before in folded for before in table):  # far quicker than the pattern
            return data
        return pattern.sub(lambda found: table[fold(found[0])], data)

    return rewrite


def adapt_to_this_place(plan: Plan, env: dict[str, str]) -> None:
    build, here = plan.folders.build, _here(plan)
    aside = build.with_name(f"{build.name}-moving")
    files.remove(aside)  # left half rewritten by a run that was killed
    before = files.read_json(build / _NOTE, tuple[str, str])
    headers: dict[str, int] = {}
    if before and list(before) != here:
        console.say("the build tree or its tools have moved; adapting it", "compile")
        files.move(build, aside)
        headers = _adapt(plan, env, aside, rewriter(list(before), here))
        files.write(aside / _NOTE, files.to_json(here))
        files.move(aside, build)
    files.write(build / _NOTE, files.to_json(here))
    if headers:
        _remake(plan, env, headers)


def _adapt(plan: Plan, env: dict[str, str], build: Path, rewrite: ninja.Rewrite) -> dict[str, int]:
    """Gives the precompiled headers of clang that it removed, with their times."""
    if (build / ".ninja_log").is_file():
        listed = process.capture(
            [plan.kits.build.program("ninja"), "-t", "compdb"], env=env, cwd=build
        )
        if listed.code == 0:
            ninja.rewrite_commands(build, listed.output, rewrite)
    ninja.rewrite_headers(build, rewrite)

    ledger, headers = source_tree.read_ledger(plan.folders), {}
    paths = [Path(entry) for _, entry in files.walk(build)]
    paths += [plan.folders.source / name for name in ledger.built]
    for path in paths:
        if path.is_symlink():
            target = bytes(path.readlink())
            if rewrite(target) != target:
                path.unlink()
                path.symlink_to(rewrite(target).decode())
        elif path.is_file() and path.name != ".ninja_deps":
            status, data = path.stat(), path.read_bytes()
            rewritten = rewrite(data)
            if rewritten == data:
                continue
            files.remove(path)
            is_text = b"\0" not in data
            if is_text:
                path.write_bytes(rewritten)
                path.chmod(status.st_mode)
                files.set_time(path, status.st_mtime_ns)
            elif path.suffix == ".pch" and plan.toolchain.abi == "mingw":
                headers[path.relative_to(build).as_posix()] = status.st_mtime_ns
    return headers


def _remake(plan: Plan, env: dict[str, str], headers: dict[str, int]) -> None:
    """A precompiled header holds paths, but objects compiled with it do not, and stay good.

    So it is made again under its old time. If what it is made from has changed since that time,
    Ninja makes it once more, and those objects too.
    """
    build = plan.folders.build
    try:
        with source_tree.building(plan.folders):
            process.logged(
                [plan.kits.build.program("ninja"), "-j", str(plan.jobs), "-k", "0", *headers],
                env=env,
                cwd=build,
                log=plan.folders.log("compile"),
                limit=stage.seconds_left(plan),
            )
    finally:
        for name, mtime in headers.items():
            if (build / name).is_file():
                files.set_time(build / name, mtime)
