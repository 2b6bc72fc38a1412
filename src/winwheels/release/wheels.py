"""Released wheels. A wheel is released if the provenance beside it names its hash."""

import base64
import csv
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from winwheels import console
from winwheels.errors import ReleaseError
from winwheels.formats import manifest
from winwheels.planning.plan import Plan
from winwheels.system import files
from winwheels.wheel import failed_checks

MANIFEST, SBOM, PROVENANCE = manifest.SUFFIX, ".cdx.json", ".intoto.jsonl"
METADATA, RETEST = ".whl.metadata", ".retest.json"
# Provenance comes last, so that a copy which was cut short does not count.
COMPANIONS = (MANIFEST, SBOM, METADATA, RETEST, PROVENANCE)
CHECKSUMS = "SHA256SUMS"
Parameters = dict[str, Any]


def parameters(plan: Plan) -> Parameters:
    """What tells one wheel from another."""
    found = {
        "recipe": plan.recipe,
        "version": plan.version,
        "variant": plan.variant,
        "toolchain": plan.toolchain.name,
        "python": "" if plan.wheel.for_any_python else plan.build_python,
        "cuda": plan.cuda,
        "cuda_archs": [arch.code for arch in plan.cuda_archs],
        "cudnn": plan.request.cudnn,
        "quick": plan.request.quick,
    }
    if plan.request.torch_version:  # other wheels keep the parameters that are stored with them
        found["torch_version"] = plan.request.torch_version
    return found


class Released(NamedTuple):
    path: Path
    sha256: str
    parameters: Parameters

    @property
    def companions(self) -> list[Path]:
        return [path for path in map(self.path.with_suffix, COMPANIONS) if path.is_file()]

    @property
    def is_dev(self) -> bool:
        _, _, label = self.path.name.split("-")[1].partition("+")
        return "dev" in label.split(".")

    @property
    def smoke_programs(self) -> Path:
        """The test programs that a cross-compiler built. They travel only to the retest."""
        return self.path.parent / "smoke-programs" / self.path.stem

    @property
    def retested_on(self) -> list[str]:
        """The Pythons on which these bytes have passed `--retest`."""
        with suppress(FileNotFoundError, msgspec.DecodeError, LookupError, TypeError):
            record = msgspec.json.decode(self.path.with_suffix(RETEST).read_bytes())
            if (record["sha256"], record["smoke"]["result"]) == (self.sha256, "passed"):
                # An older record has one Python, as in "CPython 3.12 for Windows".
                return list(record.get("pythons") or record["smoke"]["platform"].split()[1:2])
        return []

    @property
    def failed_checks(self) -> list[str]:
        """Those that its folder knows of."""
        return failed_checks.of(self.path.parent, self.sha256)

    def check_no_failure(self) -> None:
        if self.failed_checks:
            raise ReleaseError(
                f"{self.path.name} has failed {' and '.join(self.failed_checks)}.",
                "Mend the recipe, and run that check again with that --python and "
                f"--out {self.path.parent}. Until it passes, the wheel is left out.",
            )

    def withdraw(self) -> None:
        """The wheel and its manifest stay, as after `build`."""
        for suffix in (PROVENANCE, SBOM, METADATA, RETEST):
            files.remove(self.path.with_suffix(suffix))


def released(folder: Path, pattern: str = "*.whl") -> list[Released]:
    """The released wheels of a folder. A message names each whose provenance does not fit."""
    found = []
    for path in sorted(folder.glob(pattern)):
        if not path.with_suffix(PROVENANCE).is_file():
            continue
        wheel = _read_provenance(path)
        if wheel:
            found.append(wheel)
        else:
            console.say(f"left out {path}: its provenance is not for these bytes", "release")
    return found


def wheels_of(plan: Plan, among: list[Released]) -> list[tuple[Plan, Released]]:
    """The wheels of a plan's needs and then its own, each with its plan."""
    pairs = []
    for one in (*plan.all_needs, plan):
        for wheel in among:
            if wheel.parameters == parameters(one):
                pairs.append((one, wheel))
    return pairs


def _read_provenance(path: Path) -> Released | None:
    with suppress(msgspec.DecodeError, LookupError, TypeError, ValueError):
        statement = msgspec.json.decode(path.with_suffix(PROVENANCE).read_bytes())
        sha256 = files.sha256_of(path)
        if statement["subject"] == [{"name": path.name, "digest": {"sha256": sha256}}]:
            asked = statement["predicate"]["buildDefinition"]["externalParameters"]
            return Released(path, sha256, dict(asked))
    return None


def dist_info(wheel: Path, name: str) -> bytes:
    """A file of the wheel's .dist-info folder."""
    project, version = wheel.name.split("-")[:2]
    with zipfile.ZipFile(wheel) as archive:
        return archive.read(f"{project}-{version}.dist-info/{name}")


def member_hashes(wheel: Path) -> manifest.Hashes:
    hashes = {}
    for name, digest, _ in csv.reader(dist_info(wheel, "RECORD").decode().splitlines()):
        # RECORD has base64 without its padding.
        hashes[name] = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=").hex()
    return hashes


def write_json(path: Path, document: object) -> None:
    files.write(path, msgspec.json.format(files.to_json(document)) + b"\n")
