import os
import zipfile

import pytest
from support.project import tar

from winwheels.formats.source import Source
from winwheels.planning.plan import Kit
from winwheels.system import files
from winwheels.tools import integrity, kits


@pytest.fixture
def install(project):
    archive = project.write("tool.tar.gz", tar({"include/a.h": "good", "b.h": ""}))
    source = Source(url=archive.as_uri(), sha256=files.sha256_of(archive))
    kit = Kit(project.root / "kit", (source,))

    def again():
        integrity.begin_build()
        kits.fetch([kit], offline=True)
        kits.install(kit)
        return kit.prefix / "include/a.h"

    return again


def spoil_unseen(path):
    status = path.stat()
    path.write_text("g00d")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize(
    "damage",
    [
        files.remove,
        lambda path: path.write_text("g00d"),
        pytest.param(spoil_unseen, marks=pytest.mark.builds),  # Windows does not tell
    ],
    ids=["deleted", "rewritten", "with its size and time"],
)
def test_a_damaged_tool_is_installed_again(install, capsys, damage):
    damage(install())
    assert install().read_text() == "good"
    assert "kit is damaged, in include/a.h" in capsys.readouterr().err


def test_a_touched_file_or_an_unreadable_record_is_no_damage(install, capsys):
    os.utime(header := install())
    install()
    (header.parents[1] / "winwheels-contents.json").write_text("[")
    install()
    assert capsys.readouterr().err.count("installing") == 1


def test_a_file_that_we_amend_is_no_damage(install, capsys):
    header = install()
    kits.amend(Kit(header.parents[1], ()), header, b"better")
    assert install().read_text() == "better"
    assert capsys.readouterr().err.count("installing") == 1


def test_pip_is_unpacked_again_when_it_has_lost_a_file(project, monkeypatch):
    monkeypatch.setenv("WINWHEELS_CACHE", str(project.root / "cache"))
    python = Kit(project.write("python/python.exe", "").parent, ())
    with zipfile.ZipFile(project.write("python/Lib/ensurepip/_bundled/pip-1.whl", ""), "w") as pip:
        pip.writestr("pip/__main__.py", "main")
    (kits.bundled_pip(python) / "__main__.py").unlink()
    integrity.begin_build()
    assert (kits.bundled_pip(python) / "__main__.py").read_text() == "main"
