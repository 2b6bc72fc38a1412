"""What a token, a password or a signature looks like."""

import os
import re
from urllib.parse import unquote

SECRET_WORD = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|api.?key|cookie|authorization"
    r"|[_-](?:key|auth|pat|pass|pwd))"
)
# Of a variable, a header or a flag that holds one.
SECRET_NAME = re.compile(rf"{SECRET_WORD}(?![a-z])", re.IGNORECASE)
# Those of GitHub, GitLab, PyPI, Hugging Face and AWS, and JSON web tokens.
KNOWN_TOKEN = (
    r"\b(?:gh[pousr]_|github_pat_|glpat-|pypi-Ag|hf_(?=\w{30})|AKIA|eyJ(?=[\w-]+\.ey))[\w.-]{16,}"
)
# Debian and PyPI have a folder /t/ too, for the packages that begin with that letter.
CONDA_TOKEN = r"(?<!/pool/main/t/)(?<!/source/t/)(?<=/t/)[^/\s]+(?=/)"

_PRIVATE = re.compile(
    r"(?<=://)[^/@\s]*@"  # a login
    rf"|{CONDA_TOKEN}|{KNOWN_TOKEN}"
    r"|\?\S*"  # a query, which may hold a signature
)
_LOGIN = re.compile(r"(?P<scheme>[\w+.-]+)://(?P<login>[^/?#]*)@")
_PARAMETER = re.compile(r"(?:(?P<name>[^=&;#]*)=)?(?P<value>[^&;#]+)")
_SECRET_PARAMETER = re.compile(r"(?:^|[_-])(?:key|auth|jwt|sig|signature|pass|pwd)$", re.IGNORECASE)
# These choose a file, by a commit or a name that may look as random as a token does.
_PLAIN_PARAMETER = re.compile(
    r"sha\d*|md5|ref|rev|commit|at|h|id|tag|version|file|filename|name|path|egg", re.IGNORECASE
)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{16,}")
_SHORTEST_IN_AN_ADDRESS = 12  # a shorter value may be an ordinary word


def public(url: str) -> str:
    """A URL without its password, token or signature."""
    return _PRIVATE.sub("", url)


def kind_in(address: str) -> str:
    """The kind of credential that an address has, in words. Empty if it shows none."""
    if found := _LOGIN.search(address):
        if ":" in found["login"]:
            return "a password"
        if "ssh" not in found["scheme"].lower():  # over HTTP, a token goes in place of the user
            return "a login"
    plain = unquote(address)
    if re.search(KNOWN_TOKEN, plain) or any(value in plain for value in _of_the_environment()):
        return "a token"
    if any(_RANDOM.fullmatch(value) for value in re.findall(CONDA_TOKEN, plain)):
        return "a token"
    _, *parameters = re.split("[?#]", address, maxsplit=1)
    for name, value in _PARAMETER.findall("".join(parameters)):
        if _is_secret_parameter(unquote(name), unquote(value)):
            return "a token"
    return ""


def _is_secret_parameter(name: str, value: str) -> bool:
    if SECRET_NAME.search(name) or _SECRET_PARAMETER.search(name):
        return True
    return bool(_RANDOM.fullmatch(value)) and not _PLAIN_PARAMETER.fullmatch(name)


def _of_the_environment() -> list[str]:
    """The tokens that variables hold. A shell may have put one anywhere in an address."""
    values = [value.strip() for name, value in os.environ.items() if SECRET_NAME.search(name)]
    # A variable such as TOKEN_PATH only says where one is.
    return [value for value in values if len(value) >= _SHORTEST_IN_AN_ADDRESS and "/" not in value]
