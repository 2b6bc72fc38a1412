"""Random commits, exported as people export them, must give the tree that git has."""

import os
import random
import re
import subprocess

import pytest
from support.project import git

from winwheels.system import files

pytestmark = [pytest.mark.git, pytest.mark.builds]  # the repositories have links and modes

SEEDS = int(os.environ.get("GIT_SEEDS_FOR_TESTS", "6"))
FOLDERS = ["", "", "a/", "b/", "lib/", "lib/lib/", "two words/"]
NAMES = ["f.c", "g.h", "x b", "é.txt", "lib", "run"]
LINES = [
    "",
    "-- ",
    "--- a/f.c",
    "+++ b/f.c",
    "@@ -1 +1 @@",
    "diff --git a/x b/x",
    "\\",
    "\ttab",
    "é",
]
HUNK = "--- a/f.c\n+++ b/f.c\n@@ -1 +1 @@\n-old\n+new\n"
MESSAGES = ["Plain", f"Quote\n\n{HUNK}", "Count\n\n@@ -1,9 +1 @@\n---\nBinary files a and b differ"]
WHOLE_DIFF = f"Quote all\n\ndiff --git a/f.c b/f.c\n{HUNK}"
COPIES = ["-C", "--find-copies-harder"]
MAILS = [[], COPIES, ["--no-prefix"], ["--no-stat", "--no-renames"], ["-U1", "--no-signature"]]
DIFFS = [[], COPIES, ["--no-prefix"], ["-U0"], ["--src-prefix=i/", "--dst-prefix=w/"], ["-B"]]


class History:
    def __init__(self, folder, seed):
        self.folder, self.random = folder, random.Random(seed)

    def paths(self):
        found = (self.folder / name for name, _ in files.walk(self.folder))
        return [path for path in found if ".git" not in path.parts]

    def line(self):
        return self.random.choice([*LINES, *(f"line {self.random.random()}" for _ in LINES)])

    def text(self):
        end = self.random.choice(["\n", "\n", "\n", "\r\n"])
        text = "".join(self.line() + end for _ in range(self.random.choice([0, 1, 4, 20, 20])))
        return self.random.choice([text, text, text.removesuffix(end), "\ufeff" + text]).encode()

    def free(self):
        """A name with nothing in its way: a file may take a folder's place, and the reverse."""
        path = self.folder / (self.random.choice(FOLDERS) + self.random.choice(NAMES))
        for folder in reversed(path.relative_to(self.folder).parents[:-1]):
            if (self.folder / folder).is_symlink() or (self.folder / folder).is_file():
                (self.folder / folder).unlink()
        files.remove(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def change(self):
        plain = [path for path in self.paths() if not path.is_symlink()]
        kinds = ["add", "edit", "edit", "delete", "move", "copy", "mode", "link", "swap", "ends"]
        kind = self.random.choice(kinds) if len(plain) > 2 else "add"
        path = self.random.choice(plain or [None])
        if kind == "add":
            self.free().write_bytes(self.text())
        elif kind == "edit":
            lines = path.read_bytes().splitlines(keepends=True)
            at = self.random.randint(0, len(lines))
            lines[at : at + self.random.randint(0, 2)] = [f"{self.line()}\n".encode()]
            path.write_bytes(b"".join(lines))
        elif kind == "delete":
            self.random.choice(self.paths()).unlink()
        elif kind in ("move", "copy"):
            data = path.read_bytes() + self.random.choice([b"", b"more\n"])
            if kind == "move":
                path.unlink()
            self.free().write_bytes(data)
        elif kind == "mode":
            path.chmod(path.stat().st_mode ^ 0o111)
        elif kind == "link":
            link = self.free()
            link.symlink_to(os.path.relpath(self.random.choice([path, path.parent]), link.parent))
        elif kind == "swap":
            other = self.random.choice(plain)
            data = other.read_bytes()
            other.write_bytes(path.read_bytes())
            path.write_bytes(data)
        else:
            path.write_bytes(path.read_bytes().replace(b"\r", b"").replace(b"\n", b"\r\n"))

    def commit(self, changes, message="Start"):
        while changes > 0 or not git(self.folder, "status", "--porcelain"):
            self.change()
            changes -= 1
        git(self.folder, "add", "-A")
        git(self.folder, "commit", "--cleanup=verbatim", "-m", message)
        return git(self.folder, "rev-parse", "HEAD")

    def export(self, *words):
        return subprocess.run(
            ["git", *words], cwd=self.folder, capture_output=True, check=True
        ).stdout


def seen_through_links(folder, prefix="", passed=()):
    """Each file's bytes and mode. A link to a folder on the way to it has no end, and is left out."""
    found, passed = {}, (*passed, folder.resolve())
    for path in folder.iterdir():
        if path.is_file():
            found[prefix + path.name] = path.read_bytes(), bool(path.stat().st_mode & 0o100)
        elif path.is_symlink() and any(p.is_relative_to(path.resolve()) for p in passed):
            continue
        elif path.is_dir() and path.name != ".git":
            found |= seen_through_links(path, f"{prefix}{path.name}/", passed)
    return found


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_patched_tree_is_gits(project, seed):
    folder, _ = project.repository("top", {"f.c": "old\n"})
    history = History(folder, seed)
    project.recipe(f"git = '{folder}', commit = '{history.commit(12)}'")
    pick = history.random.choice
    for number in range(5):
        is_mail, commits = pick([True, False]), pick([1, 1, 2])
        flags = pick(MAILS if is_mail else DIFFS)
        # With no context, nothing shows whether a new line's LF is meant for a file that has CRLF.
        if "-U0" in flags and any(
            re.search(rb"\r|\xef", d) for d, _ in seen_through_links(folder).values()
        ):
            flags = ["-U1"]
        # Without statistics, nothing shows where a message that quotes a whole diff ends.
        messages = MESSAGES if "--no-stat" in flags else [*MESSAGES, WHOLE_DIFF]
        for _ in range(commits):
            history.commit(pick([1, 3, 6]), pick(messages))
        command = ["format-patch", "--stdout"] if is_mail else ["diff"]
        if text := history.export(*command, *flags, f"HEAD~{commits}"):
            project.patch(text, f"{number:04}.patch")
        project.ok("patch:hello")
        assert seen_through_links(project.tree) == seen_through_links(folder), (command, flags)
