"""Translate a Markdown file in place, as CommonMark with GitHub's extensions."""

import re
from collections import Counter
from dataclasses import replace
from urllib.parse import unquote

from markdown_it.token import Token
from markdown_it.utils import EnvType

from tamis.documents.markup.document import Edit, MarkupDocument
from tamis.documents.markup.html_pieces import HtmlReader, write_html
from tamis.documents.markup.markdown_pieces import InlineReader
from tamis.documents.markup.markdown_syntax import Block, blocks, parse
from tamis.documents.markup.markdown_writer import BlockWriter
from tamis.documents.markup.pieces import Kind, Run, spliced

# This matches the byte order mark and the front matter, in YAML or TOML, if a file has them.
PREAMBLE = re.compile(
    r"\ufeff?(?:(---|\+\+\+)[ \t]*(?=[\r\n])(?s:.*?)[\r\n](?:\1|\.\.\.)[ \t]*(?:\r\n?|\n|\Z))?"
)
# These match the target of a link within the file, and an anchor that the file names itself.
OWN_TARGET = re.compile(r"""(?:\]\(|\]:|href=)\s*["'<]?#([^\s"'>)]+)""")
OWN_ANCHOR = re.compile(r"""(?:\s(?:id|name)=["']?|\{:?\s?#)([^\s"'>}]+)""")


class MarkdownDocument(MarkupDocument):
    """This is a Markdown file. Each paragraph, heading and cell is a segment, however it wraps."""

    def _read_runs(self) -> list[Run]:
        preamble = PREAMBLE.match(self.source)
        assert preamble
        definitions: EnvType = {}
        tokens = parse(self.source[preamble.end() :], definitions)
        html = HtmlReader()
        runs = []
        # This maps the offset of each heading's text to the anchor that GitHub makes of it.
        self._anchors: dict[int, str] = {}
        uses: Counter[str] = Counter()
        for block in blocks(self.source, tokens, preamble.end()):
            if block.token.type == "html_block":
                runs.append(_html_run(block, html))
                continue
            pieces = InlineReader(block.excerpt, html).read(block.token.children or [])
            runs.append(Run(pieces, BlockWriter(block, definitions)))
            if block.parent and block.parent.type == "heading_open":
                anchor = _anchor(block.token)
                repeat = f"-{uses[anchor]}" if uses[anchor] else ""
                self._anchors[runs[-1].start] = anchor + repeat
                uses[anchor] += 1
        return runs

    def _finished(self, edits: list[Edit]) -> str:
        """Give a changed heading its old anchor, if a link in the file leads there."""
        targets = {unquote(target).lower() for target in OWN_TARGET.findall(self.source)}
        targets -= set(OWN_ANCHOR.findall(self.source))
        anchors = [
            (start, start, f'<a id="{self._anchors[start]}"></a>')
            for start, _, _ in edits
            if self._anchors.get(start) in targets
        ]
        return spliced(self.source, anchors + edits)


def _html_run(block: Block, html: HtmlReader) -> Run:
    """Read a block of HTML. Its first tag makes it one, so that tag must not move."""
    first, *others = html.pieces(block.excerpt)
    return Run([replace(first, kind=Kind.BORDER), *others], write_html)


def _anchor(heading: Token) -> str:
    """Return the anchor that GitHub makes of a heading's text."""
    shown = [token for token in heading.children or [] if token.type in ("text", "code_inline")]
    text = "".join(token.content for token in shown)
    return re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
