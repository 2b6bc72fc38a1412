"""Takes the user's name and secrets out of text that will be shown to other people."""

import base64
import getpass
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote, unquote

from winwheels.system.credentials import KNOWN_TOKEN, SECRET_NAME, SECRET_WORD, public

SECRET, USER = "<secret>", "<user>"
_SHORTEST_SECRET = 6  # a shorter value, such as "1" or "false", would also match ordinary text
_NOBODY = {"root", "user", "admin", "administrator", "runner", "winwheels", "default", "git"}

_NAME_END = rf"{SECRET_NAME.pattern}[\w-]{{0,40}}"
_VALUE = rf"""(?:{SECRET}|"[^"\n]*"|'[^'\n]*'|\S+)"""
# Each keeps its first group, and the rest of the match is the secret.
_SECRET_FORMS = (
    rf"(?i)({_NAME_END}(?:=|[\"']: ?)){_VALUE}",  # NAME=value, and JSON
    rf"(?im)((?:^[<>* \t]*|[\"'=])[\w.-]{{0,40}}{_NAME_END}(?: *:| +=) *)[^\n]+",  # headers, INI
    rf"(?i)(--[\w-]{{0,40}}{SECRET_WORD} |--(?:proxy-)?user(?:name)?[ =]){_VALUE}",
    r"(\s-[uU] ?)[\"']?[^\s:]+:\S+",  # as curl takes a login
    r"(?i)(authorization[\"']?: ?).+",
    r"(\bBearer )[\w.~+/=-]{8,}",
    r"()(?<![^\s=\"'])[\w.%-]+:[^\s/\\@]+(?=@[\w-]+[.:])",  # a login without a scheme
    rf"(){KNOWN_TOKEN}",
    r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)",
)
# Any profile folder, which covers short names such as ANNAME~1 and those garbled by a code page.
_PROFILE = re.compile(
    r"""(?i)((?::[\\/]+Users|(?<![\w.>-])(?:Z:)?[\\/]+home)[\\/]+)"""
    r"""(?:[^\\/\n"':;]{1,64}(?=[\\/])|[^\\/\s"':;]+)"""
)
_LOGIN = re.compile(r"(?:^|://)(?![a-z+]+://)(?:([\w.%+-]*):(\S+)|([^:@/\\]+))@")
_QUERY_VALUE = re.compile(r"://.*?\?(.*)")
# Some registries put a token between two slashes of an address.
_TOKEN_IN_A_PATH = re.compile(r"(?<=[^/]/)(?=[\w-]*\d)[\w-]{16,}(?=/|$)")


def redact(text: str, settings: Mapping[str, str]) -> str:
    """The secrets among `settings` and the environment's variables are found anywhere in it."""
    everything = [*os.environ.items(), *settings.items()]
    words = [word for _, value in everything for word in re.split(r"""[\s;"']+""", value)]

    secrets = {value.strip().strip('"') for name, value in everything if SECRET_NAME.search(name)}
    secrets.update(secret for word in words for secret in _secrets_in_address(word))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, SECRET)
    # Only inside URLs: a question mark also begins each of MSVC's decorated names.
    text = re.sub(r"://\S+", _public_address, text)
    for pattern in _SECRET_FORMS:
        text = re.sub(pattern, rf"\1{SECRET}", text)

    names = set(_account_names())
    names.update(login[1] for word in words if (login := _LOGIN.search(word)) and login[1])
    for name in sorted(names, key=len, reverse=True):
        if len(name) > 1 and name.lower() not in _NOBODY:
            spellings = "|".join(map(re.escape, (name, quote(name), unquote(name))))
            text = re.sub(rf"(?i)(?<![^\W_])(?:{spellings})(?![^\W_])", USER, text)
    return _PROFILE.sub(rf"\1{USER}", text)


def _public_address(found: re.Match[str]) -> str:
    return public(re.sub(r"^://[^/]*@", "://", found[0]))  # a password may have an @ of its own


def _secrets_in_address(word: str) -> Iterator[str]:
    if login := _LOGIN.search(word):
        user, password, token = login.groups()
        if password:
            pair = f"{unquote(user)}:{unquote(password)}".encode(errors="replace")
            yield from (password, unquote(password), base64.b64encode(pair).decode())
        elif "://" in word:  # or it is an address for mail or ssh
            yield from (token, unquote(token))
    if query := _QUERY_VALUE.search(word):
        yield from (pair.partition("=")[2] for pair in query[1].split("&"))
    if "://" in word:
        yield from _TOKEN_IN_A_PATH.findall(word)


def _account_names() -> Iterator[str]:
    for variable in ("USERNAME", "USER", "LOGNAME", "USERPROFILE", "HOME"):
        yield re.split(r"[\\/]", os.environ.get(variable, "").rstrip("\\/"))[-1]
    with suppress(OSError, KeyError, ImportError):  # a container's user may have no name
        yield getpass.getuser()
