"""Handle the syntax that a PO entry has only because of its format flag, such as `c-format`."""

import re
from collections.abc import Sequence

from tamis.documents.inline_tags import InlineTags

# In entries with these flags, each per cent sign starts a directive like printf's.
PRINTF_FLAGS = re.compile(
    r"(c|objc|awk|java-printf|javascript|lua|perl|php|python|ruby|tcl)-format"
)
# A directive with a `key` names or numbers its argument. The others take theirs in order.
DIRECTIVE = re.compile(
    r"%%|%(?P<key>\d+\$|\([^()]*\)|<(?!PRI)\w+>)?(?P<flags>(?:'.(?=\d)|[-+ #0'])*+)"
    r"[\d*$]*+(?:\.[\d*$]*+)?(?:hh?|ll?|[Ljzt](?=[a-zA-Z]))?(?:<PRI\w+>|[a-zA-Z@])"
)
# A Java message writes an apostrophe twice, and puts braces between apostrophes to make them text.
JAVA_QUOTING = re.compile(r"''|'[{}][^']*'")
# This is the start of a Java argument, with its type, such as "{0,number".
JAVA_ARGUMENT = re.compile(r"\{\d*(?:,\s*\w+)?|\}")


class FormatString:
    """This turns a message into `text` for a model, and a translation back into a message."""

    def __init__(self, message: str, flags: Sequence[str]) -> None:
        self._message = message
        self._is_format = any(re.fullmatch(r"(?!no-).*-format", flag) for flag in flags)
        self._is_printf = any(PRINTF_FLAGS.fullmatch(flag) for flag in flags)
        self._is_java = "java-format" in flags
        self._tags = InlineTags(message)
        self.text = message
        if self._is_printf:
            self.text = DIRECTIVE.sub(self._shown_directive, self.text)
        if self._is_java:
            self.text = JAVA_QUOTING.sub(self._shown_quoting, self.text)

    def restored(self, translation: str) -> str:
        """Return a translation of `text` as a message of this format."""
        return self._tags.restored(translation, self._escaped)

    def is_broken_by(self, restored: str) -> bool:
        """Say whether a translation has other directives than the message, or another order."""
        if self._is_printf and _arguments(restored) != _arguments(self._message):
            return True
        if self._is_java and _java_arguments(restored) != _java_arguments(self._message):
            return True
        return self._is_format and restored.count("%") != self._message.count("%")

    def _shown_directive(self, directive: re.Match[str]) -> str:
        """Hide a directive such as "% d" or "%'d", which would be prose in any other entry."""
        looks_like_prose = re.search("[ ']", directive["flags"] or "")
        return self._tags.single(directive[0]) if looks_like_prose else directive[0]

    def _shown_quoting(self, quoting: re.Match[str]) -> str:
        return "'" if quoting[0] == "''" else self._tags.single(quoting[0])

    def _escaped(self, text: str) -> str:
        return re.sub("'+", "''", text) if self._is_java else text


def _arguments(message: str) -> tuple[list[str], list[str]]:
    """Return the directives that take their arguments in order, and the other ones, sorted."""
    in_order, others = [], []
    for directive in DIRECTIVE.finditer(message):
        if directive["key"] or directive[0] in ("%%", "%m"):
            others.append(directive[0])
        else:
            in_order.append(directive[0])
    return in_order, sorted(others)


def _java_arguments(message: str) -> list[str]:
    return sorted(JAVA_ARGUMENT.findall(message))
