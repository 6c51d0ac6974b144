"""Takes credentials and private passages out of text that is stored without anybody reading it first.

The secret filter refuses a whole write, so it must be sure. A wrong guess here costs one word, so this also goes by
what stands around a value: `PASSWORD=`, `Bearer`, "the token is".
"""

import re
from collections.abc import Iterator

from mem_universe.note import secrets
from mem_universe.note.secrets import Scanner

REDACTED = "[redacted]"

_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_-]pass\b|pwd|secret|token|credentials?|(?:api|access|private|secret)[ _-]?key|_key)"
)
_CHINESE_NAME = "(?:密[码碼钥鑰]|口令|令牌|秘钥)"
# Up to a space, a quote, or what ends a value in a URL, in JSON or in a Chinese sentence.
_VALUE = r"""(?:(?![\s"'`,;&<>\\])[!-~]){4,512}+"""
_QUOTED_OR_NOT = rf"""(?:(?P<quote>["'`])(?P<quoted>[^"'`\n]{{4,512}}+)(?P=quote)|(?P<value>{_VALUE}))"""
_LABELLED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"""{_NAME}["'`*]{{0,3}}[ \t]{{0,4}}(?:[:=：]|=>|:=)[ \t*]{{0,4}}{_QUOTED_OR_NOT}""",
        rf"{_NAME}(?: (?:for|of|to|on)(?: [\w.@-]{{1,40}}){{1,4}})? (?:is|was|to)(?: now)?:? {_QUOTED_OR_NOT}",
        rf"{_CHINESE_NAME}(?:改成了?|改为|就?是|为)?[:：= ]{{0,3}}{_QUOTED_OR_NOT}",
        rf"(?:--(?:password|token|secret|api-key)|\bbearer|authorization: (?:basic|token)) {_QUOTED_OR_NOT}",
    )
]
# These are credentials whatever their value looks like. Group 1 is replaced.
_BY_FORM = [
    re.compile(pattern)
    for pattern in (
        r"\b(eyJ[\w-]{8,2000}+\.eyJ[\w-]{8,8000}+\.[\w-]{8,2000}+)",  # A JSON Web Token.
        r"\bcurl\b[^\n]{0,300}? (?:-u|--user) [\"']?[^\s:]{1,64}:([^\s\"'$]{3,256})",
        r"\bmysql(?:dump)?\b[^\n]{0,200}? -p[\"']?([^\s\"'$]{3,256})",
        r"\b[A-Z_]{0,40}(?:PASSWORD|PASSWD|_PASS)=([a-z]{4,64})(?![\w.(\[])",
    )
]
# A variable, a call, a type, a path or an address says where a secret is, which is worth keeping.
_REFERENCE = re.compile(r"[A-Za-z_][\w.:]*[(\[].*|[A-Za-z_]+(?:(?:\.|::|->)[A-Za-z_]+)+\W*|[~.]*/[\w./-]+|\w+://.*")
_PRIVATE_TAG = re.compile(r"<(/?)private\s*>", re.IGNORECASE)
_LONG_WORD = 20


def redact(text: str, scanner: Scanner) -> str:
    """The text with `[redacted]` for each credential, also where the secret filter is switched off."""
    spans = [*scanner.spans(text), *_labelled(text)]
    spans += (found.span(1) for pattern in _BY_FORM for found in pattern.finditer(text))
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], REDACTED]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _labelled(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _LABELLED:
        for found in pattern.finditer(text):
            group = "quoted" if found["quoted"] else "value"
            value = found[group].rstrip(".:)*") if group == "value" else found[group]
            is_password = bool(re.match(rf"[_-]?pass|--pass|pwd|{_CHINESE_NAME}", found[0], re.IGNORECASE))
            if _may_be_secret(value, is_password=is_password, is_quoted=found["quote"] in ("'", '"')):
                yield found.start(group), found.start(group) + len(value)


def _may_be_secret(value: str, *, is_password: bool, is_quoted: bool) -> bool:
    """A plain word is no secret: "the token is expired", `password: str`. A password in quotes may be anything."""
    if secrets.is_placeholder(value) or _REFERENCE.fullmatch(value):
        return False
    has_digit, has_letter = (any(map(test, value)) for test in (str.isdigit, str.isalpha))
    if is_password:
        return is_quoted or has_digit or bool(re.search(r"\w[!@#$%^*+]|[@#$%^*+]\w", value))
    is_long_run = len(value) >= _LONG_WORD and value.isalnum() and not value.islower()
    return " " not in value and ((has_digit and has_letter and len(value) >= 8) or is_long_run)


def split_private(text: str) -> tuple[str, list[str]]:
    """The text without what stands between `<private>` and `</private>`, and those passages.

    They may nest, and one that is never closed runs to the end.
    """
    kept: list[str] = []
    private: list[str] = []
    depth = done = 0
    for tag in _PRIVATE_TAG.finditer(text):
        (private if depth else kept).append(text[done : tag.start()])
        depth, done = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    (private if depth else kept).append(text[done:])
    return "".join(kept), [passage.strip() for passage in private if passage.strip()]
