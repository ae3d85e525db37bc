"""Translate an HTML page in place. What is not prose stays as it is, even if it is broken."""

import codecs
import re
from collections.abc import Iterator

from tamis.documents.document import check_language
from tamis.documents.markup import html_syntax
from tamis.documents.markup.document import Edit, MarkupDocument
from tamis.documents.markup.html_pieces import HtmlReader, write_html
from tamis.documents.markup.html_syntax import MASK, Attribute, Token
from tamis.documents.markup.pieces import Excerpt, Run, spliced
from tamis.errors import UserError
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.text.lines import BYTE_ORDER_MARK

# A page's charset and language are looked for in this many characters from its start.
HEAD_LENGTH = 2**16
META_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.IGNORECASE)
XML_ENCODING = re.compile(r"""<\?xml\s[^>]*encoding\s*=\s*["']([\w:.-]+)""")
# Browsers read a page that declares one of these charsets in the other.
READ_AS = {"ascii": "cp1252", "iso8859-1": "cp1252", "utf-16": "UTF-8", "utf-8": "UTF-8"}


class HtmlDocument(MarkupDocument):
    """This is an HTML or XHTML file. Its texts and its readable attributes are segments."""

    def _decoded(self, content: bytes, encoding: str = "UTF-8", hint: str = "") -> str:
        declared = next(_charsets(content[:HEAD_LENGTH].decode("latin-1")), None)
        if declared and not content.startswith(codecs.BOM_UTF8):
            try:
                b"a".decode(declared[1], "ignore")
            except (LookupError, UnicodeError):
                line = declared.string.count("\n", 0, declared.start()) + 1
                raise UserError(
                    f"{self.file}, line {line}: the charset {declared[1]} is not known. "
                    "Save the page as UTF-8, and declare that."
                ) from None
            encoding = READ_AS.get(codecs.lookup(declared[1]).name, declared[1])
        return super()._decoded(content, encoding, ", or declare its charset in a <meta> tag")

    def _read_runs(self) -> list[Run]:
        if root := _root(self.source):
            tag, languages = root
            place = f"{self.file}, line {self.line_of(tag.start)}"
            for language in languages:
                if MASK not in language.value:
                    check_language(language.value, self.languages.src, "source", place)
        start = int(self.source.startswith(BYTE_ORDER_MARK))
        excerpt = Excerpt(self.source, self.source[start:], [(0, start)])
        pieces = list(HtmlReader().pieces(excerpt))
        return [Run(pieces, write_html)] if pieces else []

    def _finished(self, edits: list[Edit]) -> str:
        page = spliced(self.source, edits)
        declarations = [
            (*charset.span(1), "utf-8")
            for charset in _charsets(page)
            if charset[1].lower() != "utf-8"
        ]
        return spliced(page, [*declarations, *_language_edits(page, self.languages.tgt)])


def _head(page: str) -> tuple[str, list[Token]]:
    """Return the start of a page with its templates masked, and the tokens of that."""
    head = html_syntax.masked(page[:HEAD_LENGTH])
    return head, html_syntax.tokens(head)


def _charsets(page: str) -> Iterator[re.Match[str]]:
    """Yield a match for each declaration of a charset. Its group is the charset's name."""
    head, tokens = _head(page)
    for token in tokens:
        match = XML_ENCODING.match(head, token.start, token.end)
        is_meta = token.name == "meta" and token.type != "end"
        if is_meta and html_syntax.attributes(head, token).keys() & {"charset", "http-equiv"}:
            match = META_CHARSET.search(head, token.start, token.end)
        if match:
            yield match


def _root(page: str) -> tuple[Token, list[Attribute]] | None:
    """Return a page's <html> tag and the attributes that name its language, if it has the tag."""
    head, tokens = _head(page)
    for token in tokens:
        if token.type == "start" and token.name == "html":
            attributes = html_syntax.attributes(head, token)
            return token, [attributes[name] for name in ("lang", "xml:lang") if name in attributes]
    return None


def _language_edits(page: str, language: str) -> list[Edit]:
    """Return the edits that declare a page's language, except where a template declares it."""
    root = _root(page)
    if not root or language == UNKNOWN_LANGUAGE:
        return []
    tag, declared = root
    if not declared:
        after_name = tag.start + len("<html")
        return [(after_name, after_name, f' lang="{language}"')]
    return [(old.start, old.end, language) for old in declared if MASK not in old.value]
