"""Say what prose is, and find everything in a line that is not.

A *run* is a stretch of text without spaces, less the punctuation at its ends. Brackets that are
attached to it belong to it, even if they hold spaces. A run is *prose* if it is made of words and
plain numbers, with ordinary punctuation between them. Any other run is a *code*, which a
translation copies whole, whether or not anyone has listed its syntax.

The functions here read a *masked* line, in which each character of a span that is known already,
such as `%s` or `<b>`, is one of the control characters below. A placeholder counts as a word. So
`{count}-day` is prose around a placeholder, and `/home/{user}` is one code.
"""

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

import regex

from tamis.text.languages import UNSPACED_LETTERS

BORDER = "\x00"  # no run goes across this
VALUE = "\x01"  # a placeholder, an address or the like
OPENING = "\x02"  # a tag that opens an element
CLOSING = "\x03"  # a tag that closes one

# A function of this type says whether a character belongs to the alphabet that prose is written in.
Alphabet = Callable[[str], bool]

# In these scripts a code has no space before the next word. Korean attaches its particles.
_CLOSE_SET = rf"[[{UNSPACED_LETTERS}\p{{Han}}\p{{Hangul}}]&&[\p{{L}}\p{{M}}]]"
_LETTER = rf"[[\p{{L}}\p{{M}}\u200c\u200d°]--[{_CLOSE_SET}\ufe0f\u20e3]]"
_PICTURE = r"[[\p{So}\p{Extended_Pictographic}\p{Emoji_Modifier}]--[°\ufffd]]"
# A sign is any visible character but a letter, a digit, a picture and ordinary punctuation.
_SIGN = rf"[[\p{{S}}\p{{Co}}\p{{Cn}}#%&*@\\_{{}}§¶†‡•‰※\u2300-\u2bff]--[{_PICTURE}´°]]"
_IN_A_RUN = rf"[{_LETTER}\p{{N}}{_SIGN}{VALUE}]"
# Inside a run, this punctuation joins two parts. Quotes, apostrophes and dashes never do.
_JOINER = r"[-.,:;!?/]"
_IN_A_GROUP = rf"[^(){BORDER}{OPENING}{CLOSING}\[\]]"
_GROUP = rf"(?<=[!-~{VALUE}])(?:\((?:{_IN_A_GROUP}|\({_IN_A_GROUP}*\))*\)|\[{_IN_A_GROUP}*\])"
# A space joins groups of digits, as in a phone number or in 1 250 000.
_AMONG_DIGITS = (
    r"(?<=\d\)?)\s(?=\d++(?![\p{L}]|[.,:]\d|-\p{L}))|(?<=\d)[\s'’](?=\d{3}(?![\d\p{L}]))"
    r"|(?<=\d)[\s-]\(\d{1,5}\)\s?(?=\d)"
)
# Punctuation before a word is a part of the run, as in --force and /usr, and so is an area code.
_LEAD = (
    rf"""(?<=(?:^|[\s{BORDER}{OPENING}{_CLOSE_SET}])[(\["'“‘«]{{0,3}})"""
    r"(?:[-.:;!?/]{1,9}|\(\d{2,5}\)[\s-]?(?=\d\d))"
)
# A pattern for dates, such as "MMM d, yyyy", has nothing but letters, so it needs naming.
_DATE_FIELD = r"(?:y{1,4}|Y{2,4}|M{1,4}|d{1,4}|DD|E{1,4}|[hH]{1,2}|mm|ss|a)\b"
_DATE_PATTERN = (
    rf"\b(?=(?:{_DATE_FIELD}[ ,./:-]{{1,2}}){{0,4}}(?:yy|YY|MMM|(?:dd|MM|HH|hh|mm)[./:-]\w))"
    rf"{_DATE_FIELD}(?:[ ,./:-]{{1,2}}{_DATE_FIELD})*"
)
_RUNS = regex.compile(
    rf"(?P<picture>(?:{_PICTURE}[\ufe0f\u200d\U000e0020-\U000e007f]*|[#*0-9]\ufe0f?\u20e3)+)"
    rf"|(?=[yYMdDEhHm])(?P<date>{_DATE_PATTERN})"
    rf"|{_CLOSE_SET}+"
    rf"|(?:(?=[-.:;!?/(]){_LEAD})?{_IN_A_RUN}++"
    rf"(?:(?:{_AMONG_DIGITS}|{_JOINER}++){_IN_A_RUN}++|{_GROUP}{_IN_A_RUN}*+)*+",
    regex.V1,
)

# A longer run of digits, or one such as 007, is a code.
_NUMBER = (
    r"(?:[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+(?:\.\d+)?|[1-9]\d{0,2}(?:\.\d{3}){1,2}(?:,\d+)?"
    r"|[1-9]\d{0,2}(?:[\s'’]\d{3})+(?:[.,]\d+)?|\d\d? [12]\d{3}"
    r"|\d{1,2}[:h]\d\d|\d+[.,]\d+|\.\d+|(?!0\d\d)\d{1,4})(?!\d)"
)
# A capital inside a word makes an identifier, as in getName. McCain is copied too, and iPad is not.
_WORD = rf"(?!{_LETTER}+\p{{Ll}}\p{{Lu}}\p{{Ll}}{{2}})[{_LETTER}{VALUE}]++\p{{No}}?"
# This is a number with its sign, its currency, and an ending such as "%", "km" or "th".
_QUANTITY = (
    rf"[-−]?(?:[A-Z]{{0,3}}\p{{Sc}}-?)?(?:{_NUMBER}\p{{No}}?|\p{{No}})(?:[%\p{{Sc}}]|{_LETTER}*+)"
)
# This may follow a word or a number, as in "file(s)", "Article 5(2)" and the Finnish "EU:n".
_ENDING = r"\([\p{Ll}\d]{1,3}\)|(?<=[\p{Lu}\d]):\p{Ll}{1,4}"
_ABBREVIATION = r"(?:\p{Lu}\p{Ll}|\p{L})(?:\.-?(?:\p{Lu}\p{Ll}|\p{L}))+(?!\p{L})"
_TERM = rf"(?:{_ABBREVIATION}|{_QUANTITY}|{_WORD})(?:{_ENDING})*+"
# These may stand between two terms. The last cases lack a space, as in "end.Next" and "Error:%s".
_BETWEEN = (
    rf"(?<![A-Z]{{2}})-|-(?!\d)|--|[,/]|\.{{2,}}|\.[-/,]|(?<=\p{{L}})`"
    rf"|(?<=(?<![\p{{L}}.])\p{{Ll}}+)[.!?](?=\p{{Lu}}\p{{Ll}})|(?<=\p{{L}}{{2}}):(?={VALUE})"
)
_PROSE = regex.compile(
    rf"(?:\.{{2,}}|-(?=\p{{Lu}}\p{{Ll}}|\p{{L}}{{3}}))?(?>{_TERM})(?:(?:{_BETWEEN})(?>{_TERM}))*"
    rf"|[&%\p{{Sc}}]|{_CLOSE_SET}+",
    regex.V1,
)
# These pass for prose, and are not: a date, a phone number, placeholders with only punctuation
# between them, and a run that is too long for a word in any language.
_NOT_PROSE = regex.compile(
    rf"\d[-/]\d+[-/]\d|\d{{3}}-\d{{4}}|^{VALUE}+(?:{_JOINER}+{VALUE}+)+$|^[!-~]{{100}}"
)
# This is a word at the end of a code, as in "CO2-neutral".
_WORD_AFTER_CODE = regex.compile(r"[\p{L}\d_]+(?:-\d+)?(?P<word>-\p{L}\p{Ll}{3,})")
# An alphabet has no say in spaces, punctuation and the characters of an amount.
_ALWAYS_KNOWN = regex.compile(r"[\p{P}\p{C}\p{Sc}\s0-9]")

# This is a quick test that every line with a code passes, if all its letters are in the alphabet.
# The pattern is valid in both Python's `regex` and Polars.
MIGHT_HAVE_CODE = (
    # These are a sign, and punctuation in an unusual place,
    r"""[^\p{L}\p{M}\d\s.,:;!?()'"’‘“”«»–—…¿¡。，、-]|[.:;!?][\p{L}\d(:;!?-]|[\p{L}\d)]\(|\(\("""
    r"|[.,-][,.:;!?-]+[\p{L}\d]|(?:^|[^\p{Latin}\p{Cyrillic}\d])-[\p{L}\d]"
    # digits that are no plain number,
    r"|\p{L}\d|[A-Z]-\d|\d{5}|\b0\d\d|\d[-\s)'’]+\(?\d|\d,\d+,"
    # and letters that are no word.
    r"|\p{Ll}\p{Lu}|yy|YY|MMM|(?:dd|MM|HH|hh|mm)-|\S{100}"
)


class Code(NamedTuple):
    """A code is a part of a line that is not prose."""

    start: int
    end: int
    is_picture: bool = False  # an emoji or a symbol such as ©, which is no part of the grammar


def find_codes(masked: str, alphabet: Alphabet | None = None) -> Iterator[Code]:
    """Yield the codes of a masked line, from left to right.

    With an `alphabet`, a word or a number with any other character is a code too.
    """
    for match in _RUNS.finditer(masked):
        start, end = match.span()
        if match.lastgroup:
            yield Code(start, end, is_picture=match.lastgroup == "picture")
        elif not _is_prose(match[0], alphabet):
            yield _code_in_run(masked, start, end, alphabet)


def is_in_alphabet(text: str, alphabet: Alphabet) -> bool:
    """Say whether the alphabet has each character of a text that it has a say in."""
    return all(alphabet(character) or _ALWAYS_KNOWN.match(character) for character in set(text))


def _is_prose(run: str, alphabet: Alphabet | None) -> bool:
    if alphabet and not is_in_alphabet(run, alphabet):
        return False
    if run.isalpha() and run[1:].islower() and len(run) < 100:  # This settles most runs quickly.
        return True
    return bool(_PROSE.fullmatch(run)) and not _NOT_PROSE.search(run)


def _code_in_run(masked: str, start: int, end: int, alphabet: Alphabet | None) -> Code:
    """Return the code of a run that is not prose. It is the whole run, unless a word ends it."""
    run = masked[start:end]
    word = run.rstrip("*†‡")
    if word and _is_prose(word, alphabet):  # These signs point to a footnote.
        return Code(start + len(word), end, is_picture=True)
    compound = _WORD_AFTER_CODE.fullmatch(run)
    if compound and _is_prose(compound["word"], alphabet):
        return Code(start, start + compound.start("word"))
    return _with_its_fences(masked, start, end)


def _with_its_fences(masked: str, start: int, end: int) -> Code:
    """Return a code with the punctuation that closes it, as in /usr/ and --a--, and its brackets.

    Round brackets count only if the code starts and ends with a sign.
    """
    fence = "".join(takewhile(lambda sign: not sign.isalnum() and sign != VALUE, masked[start:end]))
    closing_signs = [sign for sign in fence if sign in "-:;!?/"] + ["/"]
    while end < len(masked) and masked[end] in closing_signs:
        closing_signs.remove(masked[end])
        end += 1
    around = masked[start - 1 : start] + masked[end : end + 1]
    if around == "[]" or (around == "()" and fence and not masked[end - 1].isalnum()):
        return Code(start - 1, end + 1)
    return Code(start, end)
