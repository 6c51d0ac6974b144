"""Takes credentials and private passages out of text that is stored without anybody reading it first.

The secret filter refuses a whole write, so it must be sure. A wrong guess here costs one word, so this also goes by
what stands around a value: `PASSWORD=`, `Bearer`, "the token is".
"""

import re
from collections.abc import Iterable, Iterator

from mem_universe.note import secrets
from mem_universe.note.secrets import Scanner

REDACTED = "[redacted]"

# The less a label says, the more its value must look like a secret. `key` says least.
_LABEL = re.compile(
    r"""
    (?=[abckpst密口令秘])  # Most places are ruled out by their first letter, which saves trying each name.
    (?: (?P<password> pass(?:word|wd|phrase) | pwd | (?<=_)pass\b | \b(?:pw|(?-i:PIN))\b | 密[码碼] | 口令 )
      | (?P<token> (?:api|access|private|secret)[ _-]?key | (?-i:(?<=_)KEY) | secret | token | credentials?
                 | \bpass\b | bearer | authorization:\ basic | 密[钥鑰] | 秘钥 | 令牌 )
      | key | auth | sig(?:nature)? | session(?:id)?(?==) )
    (?P<suffix> (?:[_-][a-z\d]{1,20}){1,3} )?  # As in TOKEN_PROD, but also in PASSWORD_MIN_LENGTH.
    """,
    re.IGNORECASE | re.VERBOSE,
)
# A value runs up to a space, a quote, a Chinese word, or the next field of a URL or a connection string.
_IN_A_VALUE = r"""(?: (?![\s"'`,;&<>\\])[!-~] | [,;&](?=[!#-&(-~])(?![\w ]{1,30}[=:]) )"""
_REST_OF_VALUE = re.compile(f"{_IN_A_VALUE}*+", re.VERBOSE)
_AFTER_LABEL = re.compile(
    rf"""
    (?: (?P<assigned> [\\"'`*\]]{{0,3}} (?::\ str)? [ \t]{{0,16}} (?:=>|:=|[:=：]) )
      | (?P<said> (?:\ (?:for|of|to|on)(?:\ [\w.@-]{{1,40}}){{1,4}})? (?:\ is|\ was|\ to|'s)(?:\ now)?:?(?=\s)
                | \ ?(?:(?:改|设置?)[成为]了?|就?是|为)[:：]? )
      | [ ]\| | > | (?=[ ]) | (?<![ -~]) )  # A table's next cell, an XML element, or the next word.
    [\s*]{{0,16}} (?:```\w*\n)?
    (?: (?P<quote>\\?["'`“「]) (?P<quoted>[^"'`”」\n]{{4,512}}?) (?:(?P=quote)|[”」])
      | (?P<value>{_IN_A_VALUE}{{4,64}}+) )  # Its start is enough to judge it by.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_ARGUMENT = r"""["']?([^\s"'$]{3,256})"""
# These are credentials whatever their value looks like. Group 1 is replaced.
_BY_FORM = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(eyJ(?<![\w-]eyJ)[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}+)",  # A JSON Web Token.
        r"(:AA(?<=\d{8}:AA)[\w-]{32,}+)",  # A Telegram bot's.
        r"(?:sk_test|rk_test|whsec)_([A-Za-z0-9]{20,}+)",
        r"/api/webhooks/\d{10,24}/([\w-]{30,}+)",
        r"(?:IDENTIFIED BY|identified by|PASSWORD|with password) '([^'\n]{3,256})'",
        r"""curl (?:[^ \n]{1,200}+ ){0,12}?(?:-u|--user) ["']?[^\s:]{1,64}:([^\s"'$]{3,256})""",
        rf"mysql(?:dump)? (?:[^ \n]{{1,200}}+ ){{0,12}}?-p{_ARGUMENT}",
        rf"(?:sshpass|docker login) (?:[^ \n]{{1,200}}+ ){{0,4}}?-p ?{_ARGUMENT}",
        rf"redis-cli (?:[^ \n]{{1,200}}+ ){{0,8}}?-a {_ARGUMENT}",
    )
]
# A variable, a call, a type, a path, an address or an algorithm tells of a secret, which is worth keeping.
_REFERENCE = re.compile(
    r"""
      [A-Za-z_][\w.:]*[(\[].* | [A-Za-z_]+(?:(?:\.|::|->)[A-Za-z_]+)+\W* | [~.]*/[\w./-]+ | \w+://.*
    | (?i: (?:sha|md|base|argon|pbkdf|oauth|utf|aes|rsa|ed|[hr]s)-?\d+[a-z]{0,3} | true | false | none | null | string )
    """,
    re.VERBOSE,
)
_PRIVATE_TAG = re.compile(r"<(/?)private\s*>", re.IGNORECASE)
# The tag's name in a code span, or a type's argument as in `PKey<Private>`.
_MENTION = re.compile(r"(?<=`)<private>`|(?<=\w)<Private>")
_LONG_WORD = 20
# A shorter text, such as "me", would be found all over an answer.
_SHORTEST_REPEAT = 4
_SHORTEST_CODE = 6
_CODE = re.compile(r"[A-Za-z0-9](?:[!#-&*-~]*[A-Za-z0-9])?")
# Each is sought in the whole text, so their number must not grow with its length.
MAX_REPEATS = 100


def split_secrets(text: str, scanner: Scanner) -> tuple[str, list[str]]:
    """The text with `[redacted]` for each credential, also where the secret filter is switched off, and those values.

    A value is replaced also where it comes again with no label. One that is a plain word, as in `PASSWORD=postgres`,
    may then mean something else, so it stays there, and is not listed.
    """
    spans = [*scanner.spans(text), *_labelled(text)]
    spans += (found.span(1) for pattern in _BY_FORM for found in pattern.finditer(text))
    pieces, values, done = [], [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], REDACTED]
            values.append(text[start:end])
        done = max(done, end)
    distinct = [value for value in dict.fromkeys(values) if len(value) >= _SHORTEST_CODE and not value.isalpha()]
    return without_repeats("".join([*pieces, text[done:]]), distinct[:MAX_REPEATS]), distinct[:MAX_REPEATS]


def without_repeats(text: str, withheld: Iterable[str]) -> str:
    """The text with `[redacted]` wherever it repeats one of these word for word."""
    for piece in sorted(withheld, key=len, reverse=True):  # A long one may contain a short one.
        if len(piece) >= _SHORTEST_REPEAT and piece not in REDACTED:
            text = text.replace(piece, REDACTED)
    return text


def _labelled(text: str) -> Iterator[tuple[int, int]]:
    end = 0
    for label in _LABEL.finditer(text):
        found = _AFTER_LABEL.match(text, label.end()) if label.start() >= end else None
        if not found:
            continue
        if found["quoted"] and _is_secret(found["quoted"], label, found):
            start, end = found.span("quoted")
            yield start, end
        elif found["value"] and _is_secret(found["value"].rstrip(".:)*"), label, found):
            start, rest = found.start("value"), _REST_OF_VALUE.match(text, found.end())
            end = start + len(text[start : (rest or found).end()].rstrip(".:)*"))
            yield start, end


def _is_secret(value: str, label: re.Match[str], found: re.Match[str]) -> bool:
    """A plain word is seldom one: "the token is expired", `password: str`."""
    if secrets.is_placeholder(value) or _REFERENCE.fullmatch(value):
        return False
    has_digit, has_letter = (any(map(test, value)) for test in (str.isdigit, str.isalpha))
    is_one_word = " " not in value and value.isascii()
    is_mixed = is_one_word and has_digit and has_letter
    is_stated = bool(found["assigned"] or found["said"])
    if label["password"] and not label["suffix"] and is_stated:
        # `DB_PASSWORD: swordfish` and `password=swordfish` are settings, and `login(password=given)` is code.
        in_a_call = found[0].endswith(")") or found.string.startswith(",", found.end())
        is_setting = found["assigned"] and (label[0].isupper() or (found["assigned"] == "=" and not in_a_call))
        # In a Chinese sentence, a word in Latin letters stands out as much as one in quotes.
        stands_out = found["quote"] not in (None, "`") or not label[0].isascii()
        if (is_setting and label[0] != "PWD") or stands_out:
            return True
        return has_digit or bool(re.search(r"\w[!@#$%^*+]|[@#$%^*+]\w", value))
    if label["password"]:
        return is_mixed and len(value) >= _SHORTEST_CODE
    is_long = is_one_word and len(value) >= _LONG_WORD
    if label["token"] and not label["suffix"] and (is_stated or _is_argument(label)):
        return (is_mixed and len(value) >= 8) or (is_long and value.isalnum() and not value.islower())
    # Names and paths are long too, but have few digits, or are made of short words.
    return is_long and is_mixed and sum(map(str.isdigit, value)) > 2 and bool(re.search("[A-Za-z0-9]{16}", value))


def _is_argument(label: re.Match[str]) -> bool:
    """Whether it is an option or a header's scheme, whose value follows after only a space."""
    before = label.string[max(label.start() - 2, 0) : label.start()]
    return before in ("--", ": ") or label[0].lower().endswith(("bearer", "basic"))


def split_private(text: str) -> tuple[str, list[str]]:
    """The text without what stands between `<private>` and `</private>`, and those passages.

    They may nest. One that is never closed runs to the end, unless it is plainly a piece of code.
    """
    tags = list(_PRIVATE_TAG.finditer(text))
    last_closing = max((tag.start() for tag in tags if tag[1]), default=-1)
    kept: list[str] = []
    private: list[str] = []
    depth = done = 0
    for tag in tags:
        if tag.start() > last_closing and _MENTION.match(text, tag.start()):
            continue
        (private if depth else kept).append(text[done : tag.start()])
        depth, done = max(depth + (-1 if tag[1] else 1), 0), tag.end()
    (private if depth else kept).append(text[done:])
    return "".join(kept), [passage.strip() for passage in private if passage.strip()]


def repeatable(passage: str) -> list[str]:
    """What an answer may repeat of a private passage: each line, and each number, code or mail address in it."""
    codes = (word for word in _CODE.findall(passage) if len(word) >= _SHORTEST_CODE and re.search(r"[\d@]", word))
    return [*filter(None, map(str.strip, passage.splitlines())), *codes]
