"""Finds credentials in text before it is committed, since a push cannot be taken back."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mem_universe.errors import Secret
from mem_universe.note import encoding
from mem_universe.note import text as texts

# Each pattern starts with a literal, which lets the regex engine skip ahead. Group 1 is the part that must look random.
_TOKENS = [
    (kind, re.compile(pattern, re.ASCII))
    for kind, pattern in [
        ("a token of this server", r"mem_([\w-]{43})(?![\w-])"),
        ("a GitHub token", r"gh[pousr]_([A-Za-z0-9]{36,255})"),
        ("a GitHub token", r"github_pat_(\w{40,255})"),
        ("a GitLab token", r"gl(?:pat|dt|rt|ptt)-([\w-]{20,255})"),
        ("an AWS access key", r"A[KS]IA([A-Z0-9]{16})\b"),
        ("an AWS secret key", r"aws_secret_access_key[\"' ]{0,3}[=:][\"' ]{0,3}([A-Za-z0-9/+]{40})"),
        ("an AWS secret key", r"AWS_SECRET_ACCESS_KEY[\"' ]{0,3}[=:][\"' ]{0,3}([A-Za-z0-9/+]{40})"),
        ("an Anthropic key", r"sk-ant-[a-z]{2,8}\d\d-([\w-]{24,255})"),
        ("an OpenAI key", r"sk-(?:proj|svcacct|admin)-([\w-]{32,255})"),
        ("an API key", r"sk-(?:or-v1-)?([A-Za-z0-9]{32,255})"),
        ("a Stripe key", r"sk_live_([A-Za-z0-9]{20,255})"),
        ("a Stripe key", r"rk_live_([A-Za-z0-9]{20,255})"),
        ("a Google API key", r"AIza([\w-]{35})"),
        ("a Google OAuth secret", r"GOCSPX-([\w-]{28})"),
        ("a Slack token", r"xox[abeprs]-\d[\d-]{5,60}([A-Za-z0-9]{16,255})"),
        ("a Slack webhook", r"hooks\.slack\.com/services/T\w{6,20}/B\w{6,20}/(\w{20,64})"),
        ("a Hugging Face token", r"hf_([A-Za-z0-9]{34,64})\b"),
        ("an npm token", r"npm_([A-Za-z0-9]{36})\b"),
        ("a PyPI token", r"pypi-AgE([\w-]{50,255})"),
        ("a SendGrid key", r"SG\.([\w-]{22}\.[\w-]{43})"),
        ("a DigitalOcean token", r"do[opr]_v1_([a-f0-9]{64})"),
        ("a Tailscale key", r"tskey-[a-z]{3,8}-(\w{8,32}-\w{20,64})"),
        ("a Groq key", r"gsk_([A-Za-z0-9]{48,64})"),
        ("an Alibaba Cloud key", r"LTAI([A-Za-z0-9]{16,20})\b"),
        ("a Tencent Cloud key", r"AKID([A-Za-z0-9]{32})\b"),
        ("an Azure storage key", r"AccountKey=([A-Za-z0-9/+]{86})=="),
        ("an age key", r"AGE-SECRET-KEY-1([A-Z0-9]{58})"),
    ]
]
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40}")
_URL_PASSWORD = re.compile(r"://([^\s/:@]{0,128}):([^\s/@]{1,256})@(?=[\w\[])")
_FILLER = re.compile(r"example|your|xxxx|0000000|redacted|placeholder|dummy|sample", re.IGNORECASE)
_STAND_IN = re.compile(
    r"[$<{\[(%*].*|.*[>}\]…]|.*\.\.\..*|x+|[A-Z]+(_[A-Z]+)+|\W+|密码|"
    r"(?i:(my|the|db|some|a|user|app|access|api|top|super)?[_-]?(pass|password|passwd|passphrase|pwd|pw|secret|token|key)"
    r"(123|[_-]?here)?|change[_-]?(me|it)|bar|test|x-oauth-basic)"
)


class Finding(NamedTuple):
    kind: str
    line: int

    def __str__(self) -> str:
        return f"line {self.line} holds {self.kind}"


def _random(value: str) -> bool:
    return len(set(value)) >= 8 and not _FILLER.search(value)


def _matches(text: str, own: Iterable[str]) -> Iterator[tuple[str, int, str]]:
    for value in own:
        if (at := text.find(value)) >= 0:
            yield "a token of this server", at, value
    for kind, pattern in _TOKENS:
        for found in pattern.finditer(text):
            before = text[max(found.start() - 1, 0) : found.start()]
            worded = re.fullmatch("[a-z_-]+", found[1]) and ("_" in found[1] or "-" in found[1])
            if _random(found[1]) and not worded and not (before.isascii() and before.isalpha() and before != "n"):
                yield kind, found.start(), found[0]
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        for found in _KEY_HEADER.finditer(text):
            block = text[found.end() : found.end() + 400].partition("-----END")[0]
            if any(len(set(body)) >= 8 for body in _KEY_BODY.findall(block)):
                yield "a private key", found.start(), block
    for found in _URL_PASSWORD.finditer(text):
        user, password = found.groups()
        if password != user and not (_STAND_IN.fullmatch(password) or _FILLER.search(password)):
            yield "a password in a URL", found.start(), found[0]


class Scanner:
    """`own` gives the credentials that this server was configured with, which may have any form."""

    def __init__(self, own: Callable[[], Iterable[str]] = tuple, *, enabled: bool = True) -> None:
        self._own = own
        self._enabled = enabled

    def find(self, data: bytes, previous: bytes = b"") -> Finding | None:
        """The first secret that `previous`, the committed version, does not hold already."""
        if not self._enabled:
            return None
        text = _readable(data)
        found = sorted(_matches(text, self._own()), key=lambda match: match[1])
        known = _readable(previous) if found else ""
        return next((Finding(kind, texts.line_at(text, at)) for kind, at, value in found if value not in known), None)

    def check(self, what: str, data: bytes, previous: bytes = b"") -> None:
        if finding := self.find(data, previous):
            raise Secret(f"{what}: {finding}. Nothing was stored. Write where the secret is kept, not its value.")


def _readable(data: bytes) -> str:
    decoded = encoding.decode(data)
    return decoded.text if decoded else data.decode("latin-1")
