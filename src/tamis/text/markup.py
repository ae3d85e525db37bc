"""Find the markup in a line that goes round words, and has no angle brackets.

Its two parts are treated like an opening and a closing tag, so the words between them are
translated. Any other markup is simply not prose, and is copied with the words that it touches.
"""

import re

from tamis.text.prose import BORDER
from tamis.text.spans import LETTERS

# The contents are bounded, so that a line of unclosed markup takes no quadratic time.
_CONTENT = r"{1,1000}?"
_APART = rf"[{LETTERS}0-9*_~\\]"
COLOUR_CODE = r"\x1b\[[0-9;]*m"

# Each pattern has the groups "opening" and "closing". These two are found before anything else,
# since their parts would be taken for other spans. They are reStructuredText's link, and a
# terminal's colours.
OUTER_MARKUP = (
    re.compile(r"(?P<opening>(?<!\w)`)[^`<>]*[^`<>\s](?P<closing>\s<[^`<>\s]+>`__?)"),
    re.compile(rf"(?P<opening>(?:{COLOUR_CODE}){{1,9}})[^\x1b]+(?P<closing>\x1b\[0?m)"),
)
# These are BBCode, Markdown's links and other square brackets, and Markdown's emphasis.
INNER_MARKUP = (
    re.compile(rf"(?P<opening>\[(\w+)(?:=[^\[\]]*)?\]).{_CONTENT}(?P<closing>\[/\2\])"),
    re.compile(
        rf"(?P<opening>(?<![{LETTERS}0-9\]$%@#^~|+=\\])!?\[)(?=[\w\x01-\x03*])[^\[\]{BORDER}]+"
        r"(?P<closing>\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])?)"
    ),
    re.compile(
        rf"(?P<opening>(?<!{_APART})(\*{{1,3}}|_{{1,3}}|~~))(?![\s*_~])[^{BORDER}]{_CONTENT}"
        rf"(?<![\s\\])(?P<closing>\2)(?!{_APART})"
    ),
)
