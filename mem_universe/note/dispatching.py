"""Has a markdown parser try only those rules that can start with the character at hand.

By itself it calls every rule at every line and every sign, and those calls take most of a scan's time.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

from markdown_it import MarkdownIt
from markdown_it.parser_block import RuleFuncBlockType
from markdown_it.parser_inline import RuleFuncInlineType
from markdown_it.ruler import Ruler
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

R = TypeVar("R", RuleFuncBlockType, RuleFuncInlineType)

# By a rule's name, what its match can start with. A rule that is not listed is tried everywhere.
_BLOCK_STARTS = {
    "begin_block": "#",
    "blockquote": ">",
    "comment": "%<",
    "fence": "`~",
    "footnote": "[",
    "heading": "#",
    "hr": "*-_",
    "html_block": "<",
    "list": "*-+0123456789",
    "outline": "*-+",
    "reference": "[",
}
_INLINE_STARTS = {
    "autolink": "<",
    "backticks": "`",
    "comment": "%<",
    "escape": "\\",
    "html_inline": "<",
    "image": "!",
    "link": "[",
    "tag": "#",
    "wiki": "![",
}
# The blocks that ask other rules whether a line ends them. '' stands for the search for a block's start.
_BLOCK_CHAINS = ("", "paragraph", "reference", "blockquote", "list")


def install(parser: MarkdownIt) -> None:
    """Put one rule in the place of each list of rules. The parser finds the same, and can no longer be extended."""
    parser.block.ruler = _Dispatcher(parser.block.ruler, _BLOCK_CHAINS, _block_rule)
    parser.inline.ruler = _Dispatcher(parser.inline.ruler, ("",), _inline_rule)


class _Dispatcher(Ruler[R]):
    """A ruler's rules, with each chain of them made into one by `combine`, which is given them by name."""

    def __init__(self, ruler: Ruler[R], chains: Iterable[str], combine: Callable[[dict[str, R]], R]) -> None:
        super().__init__()
        self._names = ruler.get_active_rules()
        named = list(zip(self._names, ruler.getRules(""), strict=True))
        self._chains: dict[str, list[R]] = {
            chain: [combine({name: rule for name, rule in named if rule in ruler.getRules(chain)})] for chain in chains
        }

    def getRules(self, chainName: str = "") -> list[R]:
        return self._chains[chainName]

    def get_active_rules(self) -> list[str]:
        return self._names


def _by_start(rules: dict[str, R], starts: dict[str, str]) -> tuple[dict[str, list[R]], list[R]]:
    """The rules to try at each listed character, and those to try at any other, in their order."""
    listed = {
        char: [rule for name, rule in rules.items() if name not in starts or char in starts[name]]
        for char in "".join(starts.values())
    }
    return listed, [rule for name, rule in rules.items() if name not in starts]


def _block_rule(rules: dict[str, RuleFuncBlockType]) -> RuleFuncBlockType:
    listed, others = _by_start(rules, _BLOCK_STARTS)

    def dispatch(state: StateBlock, line: int, end: int, silent: bool) -> bool:
        start = state.bMarks[line] + state.tShift[line]
        for rule in listed.get(state.src[start : start + 1], others):  # noqa: SIM110 (`any` is slower)
            if rule(state, line, end, silent):
                return True
        return False

    return dispatch


def _inline_rule(rules: dict[str, RuleFuncInlineType]) -> RuleFuncInlineType:
    listed, others = _by_start(rules, _INLINE_STARTS)

    def dispatch(state: StateInline, silent: bool) -> bool:
        for rule in listed.get(state.src[state.pos], others):  # noqa: SIM110
            if rule(state, silent):
                return True
        return False

    return dispatch
