"""The backend will insist on `[build-system].requires` of the patched source."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename

from winwheels.errors import RecipeError
from winwheels.formats.lock import project_of
from winwheels.formats.pyproject import read_build_requirements
from winwheels.planning import backends
from winwheels.planning.backends import pep517
from winwheels.planning.plan import Plan


def check(plan: Plan) -> None:
    if not backends.of(plan).MAKES_WHEEL:
        return
    requirements = read_build_requirements(plan.project / "pyproject.toml")
    if plan.is_under_wine:
        for cause, fix in pep517.unsupported(map(str, requirements)):
            raise RecipeError(f"{plan.recipe} {plan.version}: {cause}.", fix)
    unmet = _unmet(plan, requirements)
    if unmet:
        flags = f"--version {plan.version} --toolchain {plan.toolchain.name}"
        if plan.variant:
            flags += f" --variant {plan.variant}"
        raise RecipeError(
            f"The pyproject.toml of {plan.recipe} {plan.version} has build requirements that the "
            f"recipe's lock does not meet: {', '.join(unmet)}.",
            f"Run `doit pin:{plan.recipe} {flags}`, which locks them.",
        )


def _unmet(plan: Plan, requirements: list[Requirement]) -> list[str]:
    locked = dict(parse_wheel_filename(package.name)[:2] for package in plan.kits.build.packages)
    ours = [project_of(need.wheel.name) for need in plan.needs if need.recipe in plan.imported]
    # A conda file is named NAME-VERSION-BUILD.
    conda = dict(package.name.rsplit("-", 2)[:2] for package in plan.kits.host_python.packages)
    python = conda["python"]
    markers = {"python_full_version": python, "python_version": python.rpartition(".")[0]}
    unmet = []
    for wanted in requirements:
        name = canonicalize_name(wanted.name)
        if name in ours or (wanted.marker and not wanted.marker.evaluate(markers)):
            continue
        if name not in locked:
            unmet.append(f"{wanted} (not locked)")
        elif not wanted.specifier.contains(locked[name], prereleases=True):
            unmet.append(f"{wanted} (locked at {locked[name]})")
    return unmet
