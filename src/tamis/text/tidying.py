"""Turn the gaps and control characters of a line into plain spaces."""

import re

# A byte order mark and a terminal's colour codes take up no room.
INVISIBLE = r"\ufeff|\x1b\[[0-9;]*m"
# A gap is a run of spaces, control characters and whatever else some program takes for a line end.
# Python and Polars read `INVISIBLE` and `GAPS` alike. No-break spaces are text and stay. A lone
# space is not matched, which makes tidying several times as fast.
_BREAKS = r"\x00-\x1f\x7f-\x9f\u2028\u2029"
GAPS = rf"[ {_BREAKS}]{{2,}}|[{_BREAKS}]"
C1_CONTROL = r"[\x80-\x9f]"
# `_MISREAD` matches the bytes of a UTF-8 character that were read as Latin-1 or Windows-1252. Some
# of those bytes look like control characters.
_LATER_BYTE = r"[\x80-\xbf\u0152-\u02dc\u2013-\u2026\u2030-\u203a€™]"
_MISREAD = rf"[\xc2-\xdf]{_LATER_BYTE}|[\xe0-\xef]{_LATER_BYTE}{{2}}|[\xf0-\xf4]{_LATER_BYTE}{{3}}"


def tidy(text: str) -> str:
    """Turn each gap into one space, and change nothing that is visible."""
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
