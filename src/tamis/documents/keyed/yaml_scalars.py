"""Write a text as a YAML scalar, in a given style wherever that style can hold it."""

import json
import re

from tamis.corpus.formats.keyed.tree import Kind
from tamis.corpus.formats.keyed.yaml import block_indentation, kind_of_unquoted

# Only double quotes can hold these, which are control characters or end a line in YAML 1.1.
NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
# Without quotes, each of these would be syntax or would be lost.
SYNTAX = re.compile(r"""\A[-?:,\[\]{}#&*!|>'"%@`. ]|: | #|[: ]\Z|[\t\n]""")
FLOW_SYNTAX = re.compile(r"[,\[\]{}:?]")


def scalar(text: str, style: str, is_in_flow: bool) -> str:
    """Return a text on one line: unquoted or in single quotes if `style` is, or else in double."""
    if not NEEDS_ESCAPE.search(text):
        if style == "'" and "\n" not in text:
            return "'" + text.replace("'", "''") + "'"
        if not style and _can_be_unquoted(text, is_in_flow):
            return text
    quoted = json.dumps(text, ensure_ascii=False)
    return NEEDS_ESCAPE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _can_be_unquoted(text: str, is_in_flow: bool) -> bool:
    if SYNTAX.search(text) or (is_in_flow and FLOW_SYNTAX.search(text)):
        return False
    # Ruby also takes `1,000` for a number, and `nO` for a boolean.
    has_letter = any(map(str.isalpha, text))
    return has_letter and kind_of_unquoted(text) is kind_of_unquoted(text.lower()) is Kind.TEXT


def block_scalar(text: str, written: str, old_text: str) -> str:
    """Return a text in the place of the block scalar `written`, whose value is `old_text`."""
    header = written.partition("\n")[0].removesuffix("\r")
    indicators, space, comment = header.partition(" ")
    content = text.strip("\n")
    # Unless the header gives the indentation, the first line sets it.
    has_clear_indentation = re.search(r"\d", indicators) or not content[:1].isspace()
    if (
        not old_text.strip()
        or not content.strip()
        or not has_clear_indentation
        or NEEDS_ESCAPE.search(text)
        or _final_line_feeds(text) != _final_line_feeds(old_text)
        or not (width := block_indentation(written, old_text))
    ):
        return scalar(text, '"', is_in_flow=False) + space + comment
    if header.startswith(">"):
        # A single line break between two lines that are not indented would be read as a space.
        text = re.sub(r"^([^ \t\n].*\n+)(?=[^ \t\n])", r"\1\n", text, flags=re.MULTILINE)
    lines = text.removesuffix("\n").split("\n")
    return "\n".join([header, *(" " * width + line if line else "" for line in lines)])


def _final_line_feeds(text: str) -> int:
    return len(text) - len(text.rstrip("\n"))
