"""Hold a PO file as the raw text of its entries, and add a template's new entries to it."""

import re
from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from tamis.corpus.formats.po_syntax import (
    block_start,
    catalogue_lines,
    entry_blocks,
    parse_catalogue,
    with_translations,
)
from tamis.corpus.streams import InputFile

IS_HEADER = re.compile(r'(\s*#.*\n)*\s*msgid\s+""\s+msgstr')


class Block(NamedTuple):
    """A block is the text of one entry with its comments, just as the file has it."""

    text: str
    entry: Any  # polib's entry, or None for the header and for comments at the end of the file

    @property
    def is_message(self) -> bool:
        return self.entry is not None and bool(self.entry.msgid) and not self.entry.obsolete

    @property
    def key(self) -> tuple[str | None, str]:
        return self.entry.msgctxt, self.entry.msgid

    @property
    def text_with_line_feeds(self) -> str:
        return self.text.replace("\r\n", "\n")


@dataclass(frozen=True)
class Catalogue:
    """A catalogue is a PO file whose blocks, joined, give its text."""

    name: str
    header: dict[str, str]
    blocks: list[Block]
    line_end: str

    @property
    def header_index(self) -> int | None:
        """Return the index of the header's block, if there is one."""
        return next((n for n, block in enumerate(self.blocks) if IS_HEADER.match(block.text)), None)

    def with_line_ends(self, text: str) -> str:
        """Return a new text with the line ends of this file."""
        return text.replace("\n", self.line_end)


def read_catalogue(file: InputFile) -> Catalogue:
    """Read a PO or POT file."""
    parsed = parse_catalogue(file)
    lines = list(catalogue_lines(file))
    texts = {start: "".join(block) for start, block in entry_blocks(lines)}
    starts = list(texts)
    # The last entry is a dummy that `parse_catalogue` adds.
    entries = {block_start(entry, starts): entry for entry in parsed[:-1]}
    blocks = [Block(text, entries.get(start)) for start, text in texts.items()]
    line_end = "\r\n" if lines and lines[0].endswith("\r\n") else "\n"
    return Catalogue(str(file), parsed.metadata, blocks, line_end)


def with_new_entries(existing: Catalogue, template: Catalogue) -> Catalogue:
    """Return `existing` with the entries that only `template` has, still untranslated.

    Each comes after the entry that it follows in the template. An obsolete entry that the template
    has again is revived, since gettext refuses a file that has a message twice.
    """
    blocks = existing.blocks.copy()
    places = {block.key: n for n, block in enumerate(blocks) if block.entry is not None}
    places |= {block.key: n for n, block in enumerate(blocks) if block.is_message}
    # This maps the index of a block to the new blocks that follow it. -1 is the start of the file.
    additions = defaultdict(list)
    previous = -1 if existing.header_index is None else existing.header_index
    for block in template.blocks:
        if not block.is_message:
            continue
        if block.key not in places:
            additions[previous].append(_untranslated(block, existing))
        elif blocks[places[block.key]].is_message:
            previous = places[block.key]
        else:
            blocks[places[block.key]] = _revived(blocks[places[block.key]])

    merged = additions[-1]
    for index, block in enumerate(blocks):
        ending = block.text[len(block.text.rstrip()) :]
        if additions[index] and ending.count("\n") < 2:
            # The last entry of a file has no empty line after it, and perhaps no line end.
            block = block._replace(text=block.text + existing.line_end * (2 - ending.count("\n")))
            last = additions[index][-1]
            additions[index][-1] = last._replace(text=last.text.rstrip() + ending)
        merged += [block, *additions[index]]
    return replace(existing, blocks=merged)


def _untranslated(block: Block, catalogue: Catalogue) -> Block:
    """Return a template's block for use in `catalogue`, without any translation that it had."""
    entry = deepcopy(block.entry)
    entry.msgstr, entry.msgstr_plural = "", {}
    forms = dict.fromkeys(block.entry.msgstr_plural or [0], "")
    text = with_translations(block.text_with_line_feeds.lstrip(), entry, forms)
    return Block(catalogue.with_line_ends(text + "\n\n"), entry)


def _revived(block: Block) -> Block:
    """Return an obsolete entry as an ordinary one, with the translation that it had."""
    entry = deepcopy(block.entry)
    entry.obsolete = False
    text = re.sub(r"(?m)^#~\|", "#|", block.text)
    return Block(re.sub(r"(?m)^#~ *", "", text), entry)
