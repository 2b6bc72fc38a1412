"""Stand-ins for what the stages report about a wheel that a test has made by hand."""

from winwheels.formats import manifest
from winwheels.pipeline import publish
from winwheels.system import files

_COST = {"steps": 1, "jobs": 1, "seconds": 1.0, "source_files_overwritten": []}


def report(wheel, tests=(), **facts):
    described = {"name": wheel.name, "sha256": files.sha256_of(wheel), "size": 1, "vendored": {}}
    smoke = {"result": "not run", "platform": "", "lent_redistributable": False}
    return {
        "submodules": {},
        "tools": {},
        "compile": _COST | {"cache": {}, "distcc": {}},
        "wheel": described | facts,
        "audit": {"result": "passed", "ok": True, "files": [], "findings": []},
        "smoke": smoke | {"tests": list(tests)},
    }


def write_manifest(plan, wheel, **facts):
    described = publish.describe(plan, report(wheel, **facts))
    files.write(manifest.beside(wheel), files.to_json(described))
