"""PO and MO files are read with a pair for each message and for each form of a plural."""

import polib
import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    PAIRS,
)
from tests.support.toy import texts

PO = (
    'msgid ""\nmsgstr "Language: fr_FR\\nContent-Type: text/plain; charset=UTF-8\\n"\n\n'
    + "".join(f'#: a.c:1\nmsgid "{src}"\nmsgstr ""\n"{tgt}"\n\n' for src, tgt in PAIRS)
)


SAME_PAIRS = {
    "messages.po": "\ufeff" + PO.replace("\n", "\r\n"),
    "latin.po": PO.replace("UTF-8", "ISO-8859-1").encode("latin-1"),
    "messages.mo": polib.pofile(PO).to_binary(),
    "odd header.po": PO.replace("Language:", "PO-Revision-Date: noon\\nPlural-Forms: plural=EXPRESSION;\\nLanguage:"),
    "odd comments.po": PO.replace("#: a.c:1", '#, fuzzy\n#~ msgid "a"\n#~ msgstr "b"\n\n#no space').replace("a cat", "a\u2028cat") + "# the end\n",
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    found = texts(read(name, SAME_PAIRS[name]))
    assert found == (sorted(PAIRS) if name.endswith(".mo") else PAIRS)


def test_plural_forms_follow_the_catalogues_rule(read):
    header = (
        'msgid ""\nmsgstr "Language: ar@x\\nPlural-Forms: nplurals=3; plural=n>1 ? 2 : n;\\n"\n'
    )
    forms = 'msgstr[0] "zero"\nmsgstr[1] "one"\nmsgstr[2] "many"\n'
    table = read(
        "a.po", f'{header}\nmsgctxt "x"\nmsgid "day"\nmsgid_plural "days"\n{forms}', tgt="ar"
    )
    assert texts(table) == [("day", "one"), ("days", "zero"), ("days", "many")]


def test_plurals_are_pairs_but_fuzzy_and_obsolete_translations_are_not(read):
    more = 'msgid "day"\nmsgid_plural "days"\nmsgstr[0] "jour"\nmsgstr[1] "jours"\n\n'
    more += '#, fuzzy\nmsgid "Open"\nmsgstr "Fermer"\n\n#~ msgid "Old"\n#~ msgstr "Vieux"\n'
    expected = [*PAIRS, ("day", "jour"), ("days", "jours"), ("Open", "")]
    assert texts(read("a.po", PO + more)) == expected
    assert texts(read("a.po", src="fr", tgt="en")) == [pair[::-1] for pair in expected]


def test_a_catalogue_may_have_more_or_fewer_forms_than_its_header(read):
    message = 'msgid "day"\nmsgid_plural "days"\nmsgstr[0] "jour"\nmsgstr[1] "jours"\n'
    for rule, extra in (("2; plural=n>1", 'msgstr[2] "de jours"'), ("3; plural=n>1 ? 2 : 0", "")):
        header = f'msgid ""\nmsgstr "Plural-Forms: nplurals={rule};\\n"\n\n'
        pairs = texts(read("a.po", header + message + extra))
        assert set(pairs) == {("day", "jour"), ("days", "jours")}


BAD_FILES = {
    "german.po": (PO.replace("fr_FR", "de"), "translates into de"),
    "stray.po": (PO + "stray words\n", "line 24: this is not a line of a PO file"),
    "unclosed.po": (PO.replace('"oui"', '"oui'), "line 22: this is not a line"),
    "bytes.po": (PO.encode("latin-1"), "line 17: byte 0xE9 is not UTF-8.*charset"),
    "cut.mo": (b"\xde\x12\x04\x95\0\0", "cannot be read"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)
