"""Footnotes, by mdit-py-plugins, with guards for texts that it does not expect."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererProtocol
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from mdit_py_plugins.footnote import footnote_plugin
from mdit_py_plugins.footnote.index import footnote_ref, render_footnote_open

_REFERENCE = re.compile(r"\[\^[^\s\]]{1,100}\]")


def plugin(parser: MarkdownIt) -> None:
    parser.use(footnote_plugin)
    parser.disable("footnote_def")  # The dialect has that rule already.
    parser.inline.ruler.at("footnote_ref", _reference)
    parser.core.ruler.before("footnote_tail", "unused_footnotes", _keep_unused)
    parser.add_render_rule("footnote_open", _numbered_item)


def _reference(state: StateInline, silent: bool) -> bool:
    """By itself, the rule would read to the end of the paragraph from each `[^` that is never closed."""
    return bool(_REFERENCE.match(state.src, state.pos, state.posMax)) and footnote_ref(state, silent)


def _keep_unused(state: StateCore) -> None:
    """Number the footnotes that nothing refers to, which the plugin would leave out."""
    footnotes = state.env.get("footnotes", {"refs": {}})
    for key, number in footnotes["refs"].items():
        if number < 0:
            footnotes["list"][len(footnotes["list"])] = {"label": key.removeprefix(":"), "count": 0}


def _numbered_item(
    renderer: RendererProtocol, tokens: Sequence[Token], index: int, options: OptionsDict, env: EnvType
) -> str:
    """An embed lists only some of a note's footnotes, so each says its number."""
    item = render_footnote_open(renderer, tokens, index, options, env)
    return item.replace("<li ", f'<li value="{tokens[index].meta["id"] + 1}" ', 1)
