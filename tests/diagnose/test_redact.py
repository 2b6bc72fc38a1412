import pytest

from winwheels.diagnose.redact import redact


@pytest.fixture(autouse=True)
def anna(monkeypatch):
    monkeypatch.setenv("USERNAME", "Anna Öst")
    monkeypatch.setenv("USER", "aost")
    monkeypatch.setenv("DEPLOY_TOKEN", "correct-horse")
    monkeypatch.setenv("WINWHEELS_REDIS", "anna:p%40ss/word@cache.invalid:6379")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"C:\Users\Anna Öst\AppData\x.h(3)", r"C:\Users\<user>\AppData\x.h(3)"),
        ("c:/users/ANNAST~1/x and C:\\\\Users\\\\Anna ?st\\\\y", "c:/users/<user>/x and C:\\\\Users\\\\<user>\\\\y"),
        ("file:///D:/Anna%20%C3%96st/x", "file:///D:/<user>/x"),
        ("-I/srv/AOST_files on aost-pc, in /home/other/x", "-I/srv/<user>_files on <user>-pc, in /home/<user>/x"),
        ("sent correct-horse and p@ss/word", "sent <secret> and <secret>"),
        ("GET https://me:p@w@a.invalid/x.zip?sig=abc failed", "GET https://a.invalid/x.zip failed"),
        ('-DAWS_SECRET_ACCESS_KEY="a b" -DX=1', "-DAWS_SECRET_ACCESS_KEY=<secret> -DX=1"),
        ("{'HF_TOKEN': 'abc', 'A': 'b'}", "{'HF_TOKEN': <secret>, 'A': 'b'}"),
        ("upload --password abc x.whl", "upload --password <secret> x.whl"),
        ('curl -H "X-Api-Key: abc def" x', 'curl -H "X-Api-Key: <secret>'),
        ("< Set-Cookie: id=abc; Secure", "< Set-Cookie: <secret>"),
        ("PRIVATE-TOKEN: abc", "PRIVATE-TOKEN: <secret>"),
        ("[pypi]\npassword = a b c", "[pypi]\npassword = <secret>"),
        ("curl -u me:abc x, --proxy me:abc@proxy.invalid:80", "curl -u <secret> x, --proxy <secret>@proxy.invalid:80"),
        ("-DDB_PASS=abc got Bearer abcdefgh1", "-DDB_PASS=<secret> got Bearer <secret>"),
        (r"Z:\home\other\x", r"Z:\home\<user>\x"),
        ("> Authorization: Bearer abc", "> Authorization: <secret>"),
        ("with ghp_" + "a1" * 18, "with <secret>"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY-----\nnext", "<secret>\nnext"),
    ],
)  # fmt: skip
def test_names_and_secrets_are_taken_out_in_any_spelling(text, shown):
    assert redact(text, {}) == redact(shown, {}) == shown


@pytest.mark.parametrize(
    "text",
    [
        "error LNK2019: unresolved external symbol (?add@@YAHHH@Z) referenced in function main",
        "error C2760: syntax error: unexpected token: identifier",
        "-DCMAKE_PREFIX_PATH=C:/ww/x -DUSE_TOKENIZER=ON",
        "FAILED: x.obj lld-link: error: undefined symbol: ?f@ns@@YAXXZ in a.lib(b.obj):c@d",
        "ssh: git@a.invalid:us/x.git at 1f82c0f4a2b11f82c0f4a2b1",
        "C:/ww/hello/home/Local/chaostheory.h",
    ],
)
def test_what_explains_a_failure_stays(text):
    assert redact(text, {}) == text
