"""The templates, and how they word times, sizes and languages."""

import re
import time

import jinja2
from markupsafe import Markup, escape

from mem_universe import __version__
from mem_universe.console import assets, diffs, textarea
from mem_universe.note import encoding, paths, text, times

_SPANS = ((86400, "day"), (3600, "hour"), (60, "minute"))
_SCRIPTS = (("ja", "[\u3041-\u30fa]"), ("ko", "[\uac00-\ud7af]"), ("zh", "[\u3400-\u9fff]"))


def when(moment: str | float | None) -> Markup:
    seconds = times.parse(moment) if isinstance(moment, str) else moment
    if not seconds:
        return Markup()
    age, iso = time.time() - seconds, times.iso(seconds)
    words = next((f"{text.count(int(age // span), unit)} ago" for span, unit in _SPANS if age >= span), "just now")
    return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(iso, words if -60 < age < 1e6 else iso[:10])


def lang(content: str) -> Markup:
    """A `lang` attribute for CJK text, by which a browser picks the glyphs and breaks the lines."""
    found = next((code for code, script in _SCRIPTS if re.search(script, content[:2000])), None)
    return Markup(' lang="{}"').format(found) if found else Markup()


def sentence(message: str) -> Markup:
    """One of the memory's own messages, with a capital unless it starts with a name, and with `code` set as such."""
    message = message[0].upper() + message[1:] if re.match("[a-z]+ ", message) else message
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", escape(message)))


def trail(path: str) -> list[tuple[str, str]]:
    """The name and path of each folder on the way to a file, or down to a folder with its last slash."""
    parts = path.split("/")[:-1]
    return [(name, "/".join(parts[: depth + 1])) for depth, name in enumerate(parts)]


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.filters |= {
    "when": when,
    "lang": lang,
    "sentence": sentence,
    "trail": trail,
    "counted": text.count,
    "name": lambda path: paths.name_of(path.rstrip("/")),
    "skill": paths.package_of,
    "text": lambda file: encoding.text_of(file.data),
    "diff_rows": diffs.rows,
    "editable": textarea.shown,
}
TEMPLATES.globals |= {"asset_version": assets.VERSION, "version": __version__}
