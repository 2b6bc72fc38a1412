"""Lets a build tree carry on at another path, or with its tools at another path.

Text that names the old place is rewritten, and keeps its time. Anything else that names it is
removed, for Ninja to make again. Then CMake configures anew, and finds the same commands.
"""

import re
from pathlib import Path

import msgspec

from winwheels import console
from winwheels.compile.incremental import ninja
from winwheels.planning.plan import Plan
from winwheels.system import files, places, process
from winwheels.workdir import source_tree, stage

_NOTE = "winwheels-place.json"


def _here(plan: Plan) -> list[str]:
    return [plan.folders.root.as_posix(), plan.kits.build.prefix.parent.as_posix()]


def _spellings(path: str) -> list[bytes]:
    """As CMake, cmd.exe and C write a path, each also as Ninja does."""
    forms = [path.replace("/", slash) for slash in ("/", "\\", "\\\\")]
    return [form.replace(":", colon).encode() for form in forms for colon in (":", "$:")]


def rewriter(old: list[str], new: list[str]) -> ninja.Rewrite:
    fold = bytes.lower if places.HOST == "windows" else bytes
    table = {
        fold(before): after
        for pair in zip(old, new, strict=True)
        if pair[0] != pair[1]
        for before, after in zip(*map(_spellings, pair), strict=True)
    }
    pattern = re.compile(
        b"(?:%b)(?![\\w.+~-])" % b"|".join(map(re.escape, sorted(table, key=len, reverse=True))),
        re.IGNORECASE if places.HOST == "windows" else 0,
    )

    def rewrite(data: bytes) -> bytes:
        folded = fold(data)
        if not any(before in folded for before in table):  # far quicker than the pattern
            return data
        return pattern.sub(lambda found: table[fold(found[0])], data)

    return rewrite


def adapt_to_this_place(plan: Plan, env: dict[str, str]) -> None:
    build, here = plan.folders.build, _here(plan)
    aside = build.with_name(f"{build.name}-moving")
    files.remove(aside)  # half rewritten
    try:
        before = msgspec.json.decode((build / _NOTE).read_bytes(), type=tuple[str, str])
    except (FileNotFoundError, msgspec.DecodeError):
        before = None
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
            if (target := bytes(path.readlink())) != rewrite(target):
                path.unlink()
                path.symlink_to(rewrite(target).decode())
        elif path.is_file() and path.name != ".ninja_deps":
            status, data = path.stat(), path.read_bytes()
            if (rewritten := rewrite(data)) == data:
                continue
            files.remove(path)
            if b"\0" not in data:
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
