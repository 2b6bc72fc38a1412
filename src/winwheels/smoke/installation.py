"""A fresh Windows Python with the wheel installed, in a folder with a space in its name."""

import re
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from winwheels import console
from winwheels.errors import SmokeError
from winwheels.explain import explain
from winwheels.formats.lock import project_of
from winwheels.planning.plan import Plan
from winwheels.system import files, process
from winwheels.tools import kits
from winwheels.tools.wine import Windows, windows_path
from winwheels.workdir import stage

SET_UP_LIMIT = 1800
_LAST_LINES = 10
# Wine 8 lacks CopyFile2; without it, shutil copies by reading and writing.
_MAKE_VENV = "import _winapi, venv; vars(_winapi).pop('CopyFile2', None); venv.main()"
_UNIMPLEMENTED = re.compile(rb"wine: Call from \w+ to unimplemented function ([\w.@?$-]+),")


class Installation:
    def __init__(self, plan: Plan, folder: Path, windows: Windows) -> None:
        self.plan, self.folder, self.windows = plan, folder, windows
        self.log = plan.folders.log("smoke")
        self.venv = folder / "an env"
        self.exe = self.venv / "Scripts" / "python.exe"
        self.site_packages = self.venv / "Lib" / "site-packages"
        self.env = {
            "WINWHEELS_SMOKE_VERSION": plan.version,
            "WINWHEELS_SMOKE_VARIANT": plan.variant,
            "WINWHEELS_SMOKE_ABI": plan.toolchain.abi,
            "WINWHEELS_SMOKE_CUDA": plan.cuda,
            "WINWHEELS_SMOKE_QUICK": "1" * plan.request.quick,
        }

    def failure(self, cause: str, advice: str = "") -> SmokeError:
        found = explain(self.log)
        known = f"{found.cause} {found.fix}\n" if found and found.known else ""
        if lacking := _UNIMPLEMENTED.search(self.log.read_bytes()):
            known = (
                f"The cause is Wine, which lacks {lacking[1].decode()}; the wheel may be sound. "
                "Use a newer Wine, or leave that test out.\n"
            )
        return SmokeError(cause, f"{known}{advice}Whole log: {self.log}")

    def _said(self) -> str:
        """The end of the log, for a program that failed to set the tests up."""
        lines = self.log.read_text("utf-8", "replace").splitlines()
        return "".join(f"\n  {line}" for line in lines[-_LAST_LINES:])

    def add_pytest(self) -> None:
        """Behind the environment's own packages, among which may be another release of it."""
        folder = windows_path(self.plan.kits.smoke_pytest.prefix)
        files.write(self.site_packages / "pytest.pth", f"{folder}\n")

    def python(
        self,
        exe: Path,
        *arguments: str | Path,
        limit: Callable[[], float] = lambda: SET_UP_LIMIT,
        env: dict[str, str] | None = None,
        on_line: Callable[[str], None] = lambda line: None,
        cwd: Path | None = None,
    ) -> int | None:
        words = [windows_path(word) if isinstance(word, Path) else word for word in arguments]
        left = stage.seconds_left(self.plan)
        heard = False

        def hear(line: str) -> None:
            nonlocal heard
            heard = True
            on_line(line)

        run = partial(
            process.logged,
            [*self.windows.launcher, str(exe), "-X", "utf8", "-I", *words],
            env=(env or self.windows.env) | self.env,
            cwd=cwd or self.folder / "tests",
            log=self.log,
            limit=lambda: limit() if left is None else min(limit(), left),
            on_line=hear,
        )
        # Wine can fail to start a program, and say nothing. The runner speaks before any test.
        if (code := run()) == 1 and self.windows.launcher and not heard:
            console.say("Wine did not start Python; trying once more", "smoke")
            code = run()
        if code is None and left is not None and left < limit():
            raise stage.out_of_time("during the smoke tests")
        return code

    def install(self, wheel: Path, others: Sequence[Path]) -> None:
        base = self.plan.kits.smoke_python
        if self.python(kits.interpreter(base), "-c", _MAKE_VENV, "--without-pip", self.venv) != 0:
            raise self.failure(f"Windows Python cannot make a virtual environment:{self._said()}")
        if self.windows.description.startswith("wine"):
            gaps = Path(__file__).with_name("wine_gaps.py")
            shutil.copyfile(gaps, self.site_packages / "sitecustomize.py")
        house = self.folder / "wheels"
        # A locked release of one of ours must not be there: pip might take it.
        ours = {project_of(one.name) for one in (wheel, *others)}
        locked = tuple(p for p in self.plan.smoke.packages if project_of(p.name) not in ours)
        wheels = [wheel, *kits.wheelhouse(locked, house)]
        for other in others:
            shutil.copyfile(other, house / other.name)
        pip: list[str | Path] = [
            kits.bundled_pip(base),
            "install",
            "--no-index",
            "--no-compile",
            "--no-cache-dir",
        ]
        pip += ["--disable-pip-version-check", "--no-warn-script-location", "--find-links", house]
        if not wheel.is_relative_to(self.plan.folders.root):  # one that the user named
            wheels += others
            if project_of(wheel.name) != project_of(self.plan.wheel.name):
                pip.append(
                    "--no-deps"
                )  # another project carries our library; its needs are not ours
        if self.python(self.exe, *pip, *wheels) != 0:
            found = explain(self.log)
            cause = f"pip cannot install {wheel.name}:" + (
                f"\n  {found.text}" if found else self._said()
            )
            if found and "satisfies the requirement" in found.text:
                fix = f"Add it to `smoke-requires`, and run `doit pin:{self.plan.recipe}`."
                raise SmokeError(cause, fix)
            raise self.failure(cause)
