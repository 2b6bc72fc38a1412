import pytest

from winwheels.wheel import nvidia_dlls


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"", b"import m\n"),
        (b'"""Doc."""', b'"""Doc."""\nimport m\n'),
        (b"\xef\xbb\xbfimport a\r\n", b"import m\nimport a\r\n"),
        (
            b"# coding: latin-1\n@a('\xe9')\ndef f(): 1\n",
            b"# coding: latin-1\nimport m\n@a('\xe9')\ndef f(): 1\n",
        ),
        (
            b'"Doc."\nfrom __future__ import (\n  annotations)\nfrom . import b\n',
            b'"Doc."\nfrom __future__ import (\n  annotations)\nimport m\nfrom . import b\n',
        ),
    ],
)
def test_the_finder_is_imported_before_any_other_code(tmp_path, before, after):
    (tmp_path / "__init__.py").write_bytes(before)
    nvidia_dlls._add_import(tmp_path / "__init__.py", "m")
    assert (tmp_path / "__init__.py").read_bytes() == after
