"""Parse Markdown with markdown-it, and find the positions in the source that it does not keep."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType
from mdit_py_plugins.dollarmath import dollarmath_plugin
from mdit_py_plugins.dollarmath.index import math_inline_dollar
from mdit_py_plugins.footnote import footnote_plugin

from tamis.documents.markup.html_syntax import TEMPLATE
from tamis.documents.markup.pieces import LINE_END, Excerpt

Rule = Callable[[StateInline, bool], bool]

# Deeper blocks are left as they are. A list takes two levels.
MAX_NESTING = 100
FOOTNOTE_REFERENCE = re.compile(r"\[\^[^\s\[\]]+\]")
# This is syntax of GitHub and of site generators, whose place in a line gives it its meaning.
MARKER = re.compile(
    r"\A\[[ xX]\](?=\s)"  # a task's box
    r"|\A\[![\w-]+\]"  # an alert
    r"|\A\[+_?(?:TOC|toc)_?\]+"
    r"|^(?::::|!!!|\?\?\?|=== \").*"  # the fence or the title of an admonition or a tab
    r"|^:(?= )"  # a definition of a term
    r"|\{(?::|#|\.)[^{}\n]*\}",  # attributes, as in {#name}
    re.MULTILINE,
)


class Block(NamedTuple):
    """A block is the text of a paragraph, a heading or a cell, or else a block of HTML."""

    token: Token
    parent: Token | None  # the token that opens the paragraph, the heading or the cell
    excerpt: Excerpt


@cache
def parser() -> MarkdownIt:
    """Return a parser whose inline tokens of markup have a `span` in their `meta`."""
    markdown = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING})
    markdown.enable(["table", "strikethrough"])
    markdown.use(footnote_plugin, inline=False, move_to_end=False)
    markdown.use(dollarmath_plugin, allow_blank_lines=False)
    # A link that is unsafe to show, such as file:, is a link all the same.
    markdown.validateLink = lambda url: True  # type: ignore[method-assign]

    rules: dict[str, Rule] = {
        "math_inline": math_inline_dollar(allow_space=False, allow_digits=False, allow_double=True),
        "newline": rules_inline.newline,
        "escape": rules_inline.escape,
        "backticks": rules_inline.backtick,
        "strikethrough": rules_inline.strikethrough.tokenize,
        "emphasis": rules_inline.emphasis.tokenize,
        "link": rules_inline.link,
        "image": rules_inline.image,
        "autolink": rules_inline.autolink,
        "html_inline": rules_inline.html_inline,
        "footnote_ref": _pattern_rule("footnote_ref", FOOTNOTE_REFERENCE),
    }
    for name, rule in rules.items():
        markdown.inline.ruler.at(name, _with_spans(rule))
    for name, pattern in (("marker", MARKER), ("template", TEMPLATE)):
        markdown.inline.ruler.before("image", name, _with_spans(_pattern_rule(name, pattern)))
    return markdown


def blocks(source: str, tokens: list[Token], start: int = 0) -> Iterator[Block]:
    """Yield the blocks with text. `tokens` were parsed from the source from `start` onwards."""
    line_starts = [start, *(match.end() for match in LINE_END.finditer(source, start))]
    line_spans = list(pairwise([*line_starts, len(source)]))
    cell_start = 0
    for parent, token in zip([None, *tokens], tokens, strict=False):
        if token.type == "tr_open" and token.map:
            cell_start = line_starts[token.map[0]]
        if token.type not in ("inline", "html_block") or not token.content or not token.map:
            continue
        if parent and parent.type in ("th_open", "td_open"):
            excerpt = _cell(source, token.content, cell_start)
            cell_start = excerpt.offset(len(token.content))
        else:
            excerpt = _lines(source, token.content.rstrip("\n"), line_spans[slice(*token.map)])
        yield Block(token, parent, excerpt)


def parse(text: str, definitions: EnvType) -> list[Token]:
    """Return a text's tokens, and add its link definitions to `definitions`."""
    return parser().parse(text, {"references": definitions})


def _lines(source: str, content: str, line_spans: list[tuple[int, int]]) -> Excerpt:
    """Find a block's content, each line of which is the end of a line of the source."""
    anchors = []
    position = 0
    for line, span in zip(content.split("\n"), line_spans, strict=False):
        text = line.lstrip(" \t")
        start = source.rindex(text, span[0], span[0] + len(source[slice(*span)].rstrip("\r\n")))
        anchors += [(position, start)] if text != line else []
        anchors.append((position + len(line) - len(text), start))
        position += len(line) + 1
    return Excerpt(source, content, anchors)


def _cell(source: str, content: str, search_start: int) -> Excerpt:
    """Find a cell's content, in which the parser has taken the backslash from each pipe."""
    start = source.index(content.replace("|", r"\|"), search_start)
    anchors = [(0, start)]
    for backslashes, pipe in enumerate(re.finditer(r"\|", content), 1):
        anchors.append((pipe.end(), start + pipe.end() + backslashes))
    return Excerpt(source, content, anchors)


def _pattern_rule(name: str, pattern: re.Pattern[str]) -> Rule:
    """Return a rule that makes one token of whatever a pattern matches."""

    def rule(state: StateInline, silent: bool) -> bool:
        match = pattern.match(state.src, state.pos, state.posMax)
        if match:
            if not silent:
                state.push(name, "", 0)
            state.pos = match.end()
        return bool(match)

    return rule


def _with_spans(rule: Rule) -> Rule:
    """Return a rule that also notes the start and the end of each token that it makes."""

    def noting_rule(state: StateInline, silent: bool) -> bool:
        start, count = state.pos, len(state.tokens)
        matches = rule(state, silent)
        if matches and not silent and len(state.tokens) > count:
            _note_spans(state, start, state.tokens[count:])
        return matches

    return noting_rule


def _note_spans(state: StateInline, start: int, tokens: list[Token]) -> None:
    """Note the spans of a rule's new tokens, of which the first may be the text before `start`."""
    end = state.pos
    last = tokens[-1]
    if last.type == "text":
        # These are the signs of emphasis, which are matched with each other later.
        while end > start:
            sign = tokens.pop()
            sign.meta["span"] = (end - len(sign.content), end)
            end -= len(sign.content)
    elif last.type == "link_close" and last.markup != "autolink":
        opening = next(token for token in tokens if token.type == "link_open")
        opening.meta["span"] = (start, start + 1)
        last.meta["span"] = (state.md.helpers.parseLinkLabel(state, start), end)
    else:
        last.meta["span"] = (start, end)
