"""Say which letters a language is written in."""

from functools import cache

import regex
from babel.localedata import locale_identifiers
from langcodes.data_dicts import LIKELY_SUBTAGS

from tamis.text.language_labels import parse_language
from tamis.text.languages import UNKNOWN_LANGUAGE
from tamis.text.prose import Alphabet

# These ISO 15924 codes stand for a style or a mix of Unicode's scripts.
UNICODE_SCRIPTS = {
    "Hans": ("Hani",),
    "Hant": ("Hani", "Bopo"),
    "Jpan": ("Hani", "Hira", "Kana"),
    "Kore": ("Hang", "Hani"),
}


def script_properties(*scripts: str) -> str:
    """Return the inside of a regular expression's class for the characters of these scripts."""
    names = [name for script in scripts for name in UNICODE_SCRIPTS.get(script, (script,))]
    return "".join(rf"\p{{scx={name}}}" for name in names)


def known_scripts(language: str | None) -> set[str]:
    """Return the scripts that CLDR's locales and likely subtags give for a language."""
    scripts = set()
    for code in (*locale_identifiers(), *LIKELY_SUBTAGS.values()):
        code_language, *subtags = code.replace("_", "-").split("-")
        # A script's subtag follows the language's, and has four letters.
        if code_language == language and subtags and len(subtags[0]) == 4:
            scripts.add(subtags[0])
    return scripts


@cache
def alphabet_of(code: str) -> Alphabet:
    """Return every character but the letters of scripts that this language is not written in.

    A language that is not known may have any letter.
    """
    tag = None if code == UNKNOWN_LANGUAGE else parse_language(code)
    scripts = set()
    if tag:
        scripts = {tag.script} if tag.script else known_scripts(tag.language)
    try:
        known = regex.compile(rf"[\P{{L}}\p{{Common}}{script_properties(*sorted(scripts))}]")
    except regex.error:  # Unicode has no such script.
        scripts = set()
    return cache(lambda character: not scripts or bool(known.match(character)))
