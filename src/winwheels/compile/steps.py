"""The order of a build: configure, make the generated files again, compile, check the headers."""

import shutil
from contextlib import suppress

from winwheels import console
from winwheels.compile.incremental import ninja, seal, shadowed_headers, stale_files
from winwheels.compile.run import Run
from winwheels.errors import CommandError
from winwheels.planning import backends
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import count

_AT_ONCE = 150  # names on one command line, of which Windows takes 32,767 characters
_NEARLY_FULL = 64 << 20  # bytes free


class Steps:
    """`inputs` is a digest of all that the compile stage depends on."""

    def __init__(self, plan: Plan, run: Run, inputs: str) -> None:
        self.plan = plan
        self.run = run
        self.inputs = inputs
        self.build = plan.folders.build
        self.ninja = (*run.ninja, "-j", "{env:MAX_JOBS}")
        self.configured = self.build / "winwheels-generated"
        backend = backends.of(plan)
        self.phases = backend.phases(plan)
        self.product = backend.product(plan.folders)

    def all(self) -> None:
        try:
            self._in_order()
        finally:
            with suppress(OSError):  # a full disk: the tree is then as after a kill
                seal.ensure(self.plan)

    def _in_order(self) -> None:
        if self.phases.configure:
            self._configure(self.phases.configure)
        if stale_files.is_pending(self.plan):
            self._regenerate()
        try:
            try:
                self._finish()
            except CommandError:  # an object that missed a header may be why linking failed
                if not self._mend_missed_headers():
                    raise
                self._finish()
            if self._mend_missed_headers():
                self._finish()
        except CommandError:  # configuring may be what mends it
            files.remove(self.configured)
            raise

    def _drop_cache(self) -> None:
        """It would keep old defaults and probes, and show a project what its last run had set."""
        files.remove(self.build / "CMakeCache.txt")
        if not (self.build / "build.ninja").exists():  # a run that failed may have left half a file
            for path in self.build.glob("CMakeFiles/*"):
                if path.suffix != ".dir":
                    files.remove(path)

    def _configure(self, command: tuple[str, ...]) -> None:
        """A project is not configured again while all its inputs stay the same."""
        parts = (self.configured, self.build / "CMakeCache.txt", self.build / "build.ninja")
        if all(part.is_file() for part in parts) and self.configured.read_text() == self.inputs:
            return
        files.remove(self.configured)
        self._drop_cache()
        self.run.until_done(command)
        if shutil.disk_usage(self.build).free > _NEARLY_FULL:  # on a full disk, probes fail
            files.write(self.configured, self.inputs)

    def _finish(self) -> None:
        files.remove(self.product)
        if not self.phases.configure:
            self._drop_cache()
        for command in self.phases.build:
            self.run.until_done(command)

    def _steps(self) -> list[ninja.Step]:
        return ninja.steps(self.run.ask_ninja("compdb", "-x"), self.plan.drives)

    def _regenerate(self) -> None:
        """Make the generated files before Ninja looks at the objects that were kept."""
        files.remove(self.plan.folders.log("regenerate"))
        if not self.phases.configure:
            self._drop_cache()
            self.run.attempt(self.phases.build[0], **self.phases.stop_early)
        sources = {step.output: step.file for step in self._steps()}
        if not sources:
            return
        stale_files.compare_generated(self.plan, sources, last=False)
        wanted = self.run.needed_files()
        targets_and_rules = self.run.ask_ninja("targets", "all").splitlines()
        known = [line.partition(": ")[0] for line in targets_and_rules]
        is_done = True
        for targets in _batches(stale_files.generating_targets(self.plan, wanted, known)):
            is_done &= self.run.attempt([*self.ninja, "-k", "0", *targets])
        stale_files.compare_generated(self.plan, sources, last=is_done)

    def _mend_missed_headers(self) -> bool:
        """Gives whether an object, from before or from the cache, has now read another header."""
        steps = self._steps()
        if not steps:
            return False
        suspects = shadowed_headers.find_suspects(self.plan, steps)
        if not suspects:
            return False
        samples = {digest: _sample(objects) for digest, objects in suspects.items()}
        recompiled = set(samples.values())
        unchanged = self._come_out_the_same(sorted(recompiled))
        remaining = shadowed_headers.find_suspects(self.plan, steps)

        harmless, outdated = set(), set()
        for digest, sample in samples.items():
            is_still_unread = sample in remaining.get(digest, ())
            if is_still_unread:
                harmless.add(digest)
            if not is_still_unread or sample not in unchanged:
                outdated.update(suspects[digest])
        if outdated:
            amount = count(len(outdated), "object")
            console.say(f"compiling {amount} again, which had missed a new header", "compile")
            self._compile_anew(sorted(outdated - recompiled))
        shadowed_headers.mark_harmless(self.plan, harmless)
        return bool(outdated)

    def _come_out_the_same(self, objects: list[str]) -> set[str]:
        """Compile them anew. What has not changed keeps its time, so nothing else follows it."""
        paths = []
        for name in objects:
            path = self.build / name
            paths.append(path)
            if "cmake_pch" in path.name:
                paths += path.parent.glob("*.pch")
        before = {path: (files.sha256_of(path), path.stat().st_mtime_ns) for path in paths}
        self._compile_anew(objects)
        unchanged = set()
        for path, (sha256, mtime) in before.items():
            if files.sha256_of(path) == sha256:
                files.set_time(path, mtime)
                unchanged.add(path)
        return {name for name in objects if self.build / name in unchanged}

    def _compile_anew(self, objects: list[str]) -> None:
        stale_files.remove_objects(self.plan, objects)
        for some in _batches(objects):
            self.run.until_done([*self.ninja, *some], CCACHE_RECACHE="1")


def _sample(objects: list[str]) -> str:
    """The one to compile for all. A precompiled header comes last: its users would follow it."""
    return min(objects, key=lambda name: ("cmake_pch" in name, name))


def _batches(names: list[str]) -> list[list[str]]:
    return [names[start : start + _AT_ONCE] for start in range(0, len(names), _AT_ONCE)]
