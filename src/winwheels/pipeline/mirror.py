"""Fetches every input of a build, for `--offline`, and copies them into a mirror folder."""

import shutil
from pathlib import Path

from winwheels import console
from winwheels.compile import windows_cache
from winwheels.fetch import git, store
from winwheels.fetch.gather import gather
from winwheels.fetch.hashes import with_hashes
from winwheels.formats.source import Source
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wording import count
from winwheels.workdir import stage


def fetch_everything(plan: Plan, mirror: Path | None = None) -> None:
    """Afterwards the build needs no network: on this machine, or with the mirror on any."""
    with stage.in_time(plan, "while fetching"):
        for one in plan.with_needs:
            packages = _fetch_locked_packages(one)
            if mirror:
                gather(one.sources, offline=one.request.offline)
                for source in (*with_hashes(one.sources), *packages):
                    _copy(source, mirror)


def _fetch_locked_packages(plan: Plan) -> list[Source]:
    locked = {package.sha256: package for some in plan.locked.values() for package in some}
    gather(locked.values(), offline=plan.request.offline)
    locked |= {package.sha256: package for package in windows_cache.fetch(plan)}
    console.say(f"{count(len(locked), 'locked package')} of {plan.recipe} verified", "fetch")
    return list(locked.values())


def _copy(source: Source, mirror: Path) -> None:
    if source.git:
        for checkout in git.obtain(source, offline=True, moved=lambda done, total: None):
            git.export(checkout.commit, mirror)
    elif not source.is_folder:
        copy = mirror / source.sha256
        if not (copy.is_file() and files.sha256_of(copy) == source.sha256):
            with files.staged(copy) as partial:
                shutil.copyfile(store.path_of(source.sha256), partial)
