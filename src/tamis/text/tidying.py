"""Turn a line's control characters and runs of spaces into single spaces."""

import re

# A byte order mark and a terminal's colour codes take up no room.
INVISIBLE = r"\ufeff|\x1b\[[0-9;]*m"
# A gap is a run of spaces, control characters and any other character that some program takes for a
# line end. `INVISIBLE` and `GAPS` are valid patterns in both Python and Polars. No-break spaces
# count as text, and stay. `GAPS` does not match a lone space, which makes tidying several times as
# fast.
_BREAKS = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
GAPS = rf"[ {_BREAKS}]{{2,}}|[{_BREAKS}]"
C1_CONTROL = r"[\x80-\x9f]"
# `_MISREAD` matches the bytes of a UTF-8 character that were read as Latin-1 or Windows-1252. Some
# of those bytes look like control characters.
_LATER_BYTE = r"[\x80-\xbf\u0152-\u02dc\u2013-\u2026\u2030-\u203a€™]"
_MISREAD = rf"[\xc2-\xdf]{_LATER_BYTE}|[\xe0-\xef]{_LATER_BYTE}{{2}}|[\xf0-\xf4]{_LATER_BYTE}{{3}}"


def tidy(text: str) -> str:
    """Return the text stripped, without `INVISIBLE`, and with one space for each gap."""
    text = re.sub(INVISIBLE, "", text)
    if not re.search(C1_CONTROL, text):
        return re.sub(GAPS, " ", text).strip()
    return re.sub(f"({_MISREAD})|{GAPS}", _space_unless_misread, text).strip()


def _space_unless_misread(match: re.Match[str]) -> str:
    """Return a space for a gap, but keep a misread character whole, so that it can be repaired."""
    misread = match[1]
    if not misread:
        return " "
    return misread.replace("\x85", "…")  # Windows shows U+0085 as "…".
