"""The index and the names in it, on wheels that hold no binary."""

import json
from html.parser import HTMLParser

import pytest
from support.binaries import wheel
from support.project import sha256

from winwheels.errors import UnreadableError, UsageError
from winwheels.release import index
from winwheels.release.earlier import earlier_links

NAME = "My_Lib-1.0+mingw-cp312-cp312-win_amd64.whl"


def stand_in_provenance(path):
    subject = {"name": path.name, "digest": {"sha256": sha256(path.read_bytes())}}
    statement = {"subject": [subject], "predicate": {"buildDefinition": {"externalParameters": {}}}}
    path.with_suffix(".intoto.jsonl").write_text(json.dumps(statement))
    return path


def links(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tag == "a" and found.append(dict(attributes))
    parser.feed(page.read_text())
    return found


def test_a_dev_build_does_not_outrank_its_release(tmp_path):
    for name in (NAME, NAME.replace("+mingw", "+mingw.dev")):
        stand_in_provenance(wheel(tmp_path, {}, name))
    assert [listed.path.name for listed in index.write(tmp_path)] == [NAME]
    assert len(links(tmp_path / "simple/my-lib/index.html")) == 1


def test_a_link_has_the_hashes_and_keeps_text_as_text(tmp_path):
    python = '>=3.11,<4"><a href="x'
    path = stand_in_provenance(wheel(tmp_path, {}, NAME, f"Requires-Python: {python}\n"))
    index.write(tmp_path, "https://example.org/a&b/")
    metadata = (tmp_path / f"{NAME}.metadata").read_bytes()
    assert metadata.startswith(b"Metadata-Version: 2.1\nName: My_Lib\n")
    assert links(tmp_path / "simple/index.html") == [{"href": "my-lib/"}]
    assert links(tmp_path / "simple/my-lib/index.html") == [
        {
            "href": f"https://example.org/a&b/{NAME.replace('+', '%2B')}#sha256={sha256(path.read_bytes())}",
            "data-requires-python": python,
            "data-core-metadata": f"sha256={sha256(metadata)}",
            "data-dist-info-metadata": f"sha256={sha256(metadata)}",
        }
    ]


def test_only_proven_wheels_are_listed_and_only_our_pages_removed(tmp_path):
    kept, changed, garbled = (
        stand_in_provenance(wheel(tmp_path, {}, f"{name}-1-py3-none-win_amd64.whl"))
        for name in "abc"
    )
    wheel(tmp_path, {}, "a-1+quick-py3-none-win_amd64.whl")  # as `build` leaves it
    assert len(index.write(tmp_path)) == 3
    (tmp_path / "simple/theirs").mkdir()
    (tmp_path / "simple/theirs/index.html").write_text("by hand")
    wheel(tmp_path, {"more.py": ""}, changed.name)
    garbled.with_suffix(".intoto.jsonl").write_text("[]")

    assert [one.path for one in index.write(tmp_path)] == [kept]
    assert sorted(path.name for path in (tmp_path / "simple").iterdir()) == [
        "a",
        "index.html",
        "theirs",
    ]
    assert {line[66:68] for line in (tmp_path / "SHA256SUMS").read_text().splitlines()} == {"a-"}


@pytest.mark.parametrize("name", ["SHA256SUMS", "simple/index.html", "simple/a/index.html"])
def test_a_file_of_the_users_is_not_replaced(tmp_path, name):
    stand_in_provenance(wheel(tmp_path, {}, "a-1-py3-none-win_amd64.whl"))
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("by hand")
    with pytest.raises(UsageError, match="was not written by winwheels"):
        index.write(tmp_path)
    assert (tmp_path / name).read_text() == "by hand"


@pytest.mark.parametrize("url", ["https://me:s3cret@example.org/v1", "https://example.org/?s3cret"])
def test_a_login_reaches_neither_the_index_nor_the_message(project, url):
    said = project.fails("release", "--collect", ".", "--base-url", url)
    assert "--base-url" in said and "s3cret" not in said and not project.artifacts


def publish(tmp_path, tag, *names):
    """A release as a later one downloads it: without its wheels."""
    (folder := tmp_path / "earlier" / tag).mkdir(parents=True)
    for name in names:
        made = wheel(
            folder, {"tag": tag}, f"{name}-py3-none-win_amd64.whl", "Requires-Python: >=3\n"
        )
        stand_in_provenance(made)
    index.write(folder, f"https://example.org/{tag}")
    for path in folder.glob("*.whl"):
        path.unlink()
    return folder


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_index_keeps_earlier_releases_and_the_newest_file_of_each_name(tmp_path, encoding):
    old, newer = (
        publish(tmp_path, "v9", "a-1", "a-2", "b-1"),
        publish(tmp_path, "v10", "a-2", "a-3"),
    )
    sums = old / "SHA256SUMS"
    sums.write_text(sums.read_text(), encoding, newline="\r\n")
    stand_in_provenance(wheel(tmp_path, {}, "a-3-py3-none-win_amd64.whl"))
    url = "https://example.org/v11/"
    index.write(tmp_path, url, earlier_links(tmp_path / "earlier", url))

    first, second, third = links(tmp_path / "simple/a/index.html")
    assert first == links(old / "simple/a/index.html")[0]
    assert second == links(newer / "simple/a/index.html")[0]
    assert third["href"].startswith(f"{url}a-3")
    assert links(tmp_path / "simple/b/index.html") == links(old / "simple/b/index.html")
    assert "a-1" not in (tmp_path / "SHA256SUMS").read_text()


@pytest.mark.parametrize(
    ("text", "said"),
    [("<html>", "line 1, is not a hash"), (f"{'0' * 64}  a.whl", "a.whl is no wheel's name")],
)
def test_a_damaged_earlier_release_is_refused_and_not_dropped(tmp_path, text, said):
    (publish(tmp_path, "v1", "a-1") / "SHA256SUMS").write_text(text)
    with pytest.raises(UnreadableError, match=said):
        earlier_links(tmp_path / "earlier", "https://example.org/v2")
