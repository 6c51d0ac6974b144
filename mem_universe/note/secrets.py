"""Finds credentials in text before it is committed, since a push cannot be taken back."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from mem_universe.errors import Secret
from mem_universe.note import encoding
from mem_universe.note import text as texts

# Each pattern starts with a literal, which lets the regex engine skip ahead, and has no repeat without a bound, which
# keeps its time linear. Group 1 is the part that must look random.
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
# The line above a private key's body, in PEM and in PuTTY's format. Without a body below it, it is only talk of keys.
_KEY_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----|Private-Lines: \d")
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{40}")
_KEY_BODY_WITHIN = 400
# From a header to the key's end: its closing line, or where that was cut off, the last piece of its body.
_WHOLE_KEY = re.compile(
    r".{0,16000}?-----END [A-Z0-9 ]{0,40}-----|(?:.{0,400}?[A-Za-z0-9+/=]{40,}+)++(?:\s[A-Za-z0-9+/=]++$)?",
    re.DOTALL | re.MULTILINE,
)
_LEAST_DISTINCT_CHARACTERS = 8

# Chinese punctuation. Chinese has no spaces, so this is often all that ends an address in a sentence.
_WIDE_PUNCTUATION = r"\u2014\u2018-\u201d\u2026\u3000-\u303f\uff00-\uff0f\uff1a-\uff20"
_URL_PASSWORD = re.compile(
    rf"""
    ://
    (?P<user> [^\s/:@?\#,;"'`|()\[\]{_WIDE_PUNCTUATION}]{{0,128}}+ )  # any of these would have ended a host's name
    :
    (?P<password> [^\s/@{_WIDE_PUNCTUATION}]{{1,256}}+ )              # people paste these with `#` or `?` unescaped
    @ (?= [\w\[] )                                                    # a host follows
    """,
    re.VERBOSE,
)
# `http://localhost:3000?to=bo@example.com` has the same shape, with a host for the user and a port in the password.
_HOST = re.compile(r"localhost|[\w-]+(\.[\w-]+)+", re.IGNORECASE)
_PORT_THEN_ANYTHING = re.compile(r"\d{1,5}[\W_]")
_PORT_THEN_PROSE = re.compile(
    r"""
    \d{1,5}
    (?: [^\x00-\x7f]        # a word in another script
      | [,;)\]>|"'`<\\]     # punctuation or markup that ends an address
      | [?\#] [\w.-]* =     # a query
    )
    """,
    re.VERBOSE,
)
# A host's name that runs into Chinese words, as in `https://example.com或写信至:bo@example.com`.
_HOST_THEN_PROSE = re.compile(r"[A-Za-z0-9.:-]+[\u4e00-\u9fff]")

# Words that show a made-up value, wherever in it they stand.
_FILLER = re.compile(r"example|your|xxxx|0000000|redacted|placeholder|dummy|sample", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"""
      [$<{\[(%*] .* | .* [>}\]…]        # a variable or a blank to fill in: $PASSWORD, <password>, {{ pw }}, ****
    | .* \.\.\. .* | x+ | \W+           # left out
    | 1234567890 \d*                    # counted out, to show a length
    | [A-Z]+ (_[A-Z]+)+                 # a variable's name: DB_PASSWORD
    | \D* (密[码碼钥鑰]|口令|令牌|秘钥|凭[证据]) \D*   # password, key, token or credential in Chinese: 你的密码
    | (?i:
        (?: (?: my|the|an?|some|new|real|strong|secure|top|super|secret|insert|enter
              | db|database|user|admin|root|app|proxy|personal|access|api|auth|oauth|deploy|ci|job|git|github|gitlab
            ) [_.-]? ){0,4}
        (?: pass|password|passwd|passphrase|pwd|pw|secret|token|key|pat|credentials?|mima )
        (?: 123 | [_-]?(?:goes[_-]?)?here )?             # a name for what goes here: personal-access-token
      | (?:change|replace)[_-]?(?:me|it|this) | bar | test | x-oauth-basic
      )
    """,
    re.VERBOSE,
)


class Finding(NamedTuple):
    kind: str
    line: int

    def __str__(self) -> str:
        return f"line {self.line} holds {self.kind}"


class _Match(NamedTuple):
    offset: int
    kind: str
    value: str
    span: tuple[int, int]  # Of the part that is secret.


def is_placeholder(value: str) -> bool:
    """Whether a value only stands for a password or key, as `$TOKEN` and `your-key-here` do."""
    return bool(_PLACEHOLDER.fullmatch(value) or _FILLER.search(value))


def _looks_random(value: str) -> bool:
    is_words = re.fullmatch("[a-z_-]+", value) and ("_" in value or "-" in value)  # As in `sk-proj-put-the-key-here`.
    return len(set(value)) >= _LEAST_DISTINCT_CHARACTERS and not is_words and not _FILLER.search(value)


def _inside_word(text: str, offset: int) -> bool:
    """Whether a token's prefix is only the end of a word, as `sk-` is in `task-`."""
    before = text[max(offset - 1, 0) : offset]
    return before.isascii() and before.isalpha() and before != "n"  # In JSON, a line starts after `\n`.


def _tokens(text: str) -> Iterator[_Match]:
    for kind, pattern in _TOKENS:
        for found in pattern.finditer(text):
            if _looks_random(found[1]) and not _inside_word(text, found.start()):
                yield _Match(found.start(), kind, found[0], found.span())


def _private_keys(text: str) -> Iterator[_Match]:
    if "PRIVATE KEY" not in text and "Private-Lines" not in text:
        return  # Much faster than the pattern, which starts with no one literal.
    end = 0
    for header in _KEY_HEADER.finditer(text):
        below = text[header.end() : header.end() + _KEY_BODY_WITHIN].partition("-----END")[0]
        body = [piece for piece in _KEY_BODY.findall(below) if len(set(piece)) >= _LEAST_DISTINCT_CHARACTERS]
        if body:
            if header.end() > end:  # Keys with no closing lines run into each other, and are read only once.
                end = (_WHOLE_KEY.match(text, header.end()) or header).end()
            yield _Match(header.start(), "a private key", "".join(body), (header.start(), end))


def _url_passwords(text: str) -> Iterator[_Match]:
    for found in _URL_PASSWORD.finditer(text):
        user, password = found["user"], found["password"]
        if password != user and not is_placeholder(password) and not _is_address_then_mail(user, password):
            yield _Match(found.start(), "a password in a URL", found[0], found.span("password"))


def _is_address_then_mail(user: str, password: str) -> bool:
    """Whether what looks like `user:password@` is a plain address, followed by a mail address with no space between."""
    if _PORT_THEN_PROSE.match(password) or _HOST_THEN_PROSE.match(user):
        return True
    return bool(_HOST.fullmatch(user) and _PORT_THEN_ANYTHING.match(password))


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
        matches = sorted(self._matches(text))
        known = {match.value for match in self._matches(_readable(previous))} if matches else set()
        new = next((match for match in matches if match.value not in known), None)
        return Finding(new.kind, texts.line_at(text, new.offset)) if new else None

    def spans(self, text: str) -> list[tuple[int, int]]:
        """Where each secret starts and ends, whether or not the filter is enabled."""
        return [match.span for match in self._matches(text)]

    def _matches(self, text: str) -> list[_Match]:
        own = (
            _Match(found.start(), "a token of this server", value, found.span())
            for value in self._own()
            if value in text
            for found in re.finditer(re.escape(value), text)
        )
        return [*own, *_tokens(text), *_private_keys(text), *_url_passwords(text)]

    def check(self, what: str, data: bytes, previous: bytes = b"") -> None:
        if finding := self.find(data, previous):
            raise Secret(f"{what}: {finding}. Nothing was stored. Write where the secret is kept, not its value.")


def _readable(data: bytes) -> str:
    """A file's text. A binary file may hold a token too, and Latin-1 shows any ASCII in it."""
    decoded = encoding.decode(data)
    return decoded.text if decoded else data.decode("latin-1")
