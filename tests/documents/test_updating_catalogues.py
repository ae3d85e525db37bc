"""A translated PO or XLIFF file keeps what it has, and gets its template's new entries."""

import re

import pytest

from tamis.documents.gettext.document import GettextDocument
from tamis.documents.xliff.document import XliffDocument
from tamis.errors import UserError
from tests.documents.test_filling import TEMPLATE, XLIFF_1, XLIFF_2, filled

HEADER = r"""# Translated by Ann
msgid ""
msgstr ""
"Language: fr\nContent-Type: text/plain; charset=UTF-8\n"
"Plural-Forms: nplurals=3; plural=n==1 ? 0 : n==2 ? 1 : 2;\n"

"""
CAT = '# Her comment\n#: old.c:1\nmsgid ""\n"cat"\nmsgstr   "chat"\n\n\n'
EXTRA = '#, fuzzy\nmsgid "gone"\nmsgstr "parti"\n\n#~ msgid "old"\n#~ msgstr "vieux"'
MARKED = "# Machine translation by Tamis\n#, fuzzy\n"


def entry(message, translation=""):
    return f'msgid "{message}"\nmsgstr "{translation}"\n\n'


def new_entry(message):
    return MARKED + entry(message, f"{message}!")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_po_file_gets_the_new_entries_in_their_places(tmp_path, ending):
    verb = 'msgctxt "verb"\n'
    plural = 'msgid "a"\nmsgid_plural "b"\n'
    template = entry("first", "zuerst") + entry("cat") + verb + entry("cat") + entry("empty")
    template += plural + 'msgstr[0] ""\nmsgstr[1] ""'
    existing = HEADER + CAT + entry("empty") + EXTRA
    expected = HEADER + new_entry("first") + CAT + MARKED + verb + entry("cat", "cat!")
    expected += new_entry("empty") + MARKED + plural
    expected += 'msgstr[0] "a!"\nmsgstr[1] "b!"\nmsgstr[2] "b!"\n\n' + EXTRA
    existing, expected = (text.replace("\n", ending) for text in (existing, expected))
    assert filled(GettextDocument, tmp_path, template, existing=existing) == expected
    assert filled(GettextDocument, tmp_path, template, existing=expected) == expected


def test_an_entry_is_added_after_a_last_line_without_an_end(tmp_path):
    template = entry("cat") + entry("dog")
    text = filled(GettextDocument, tmp_path, template, existing=HEADER + CAT.rstrip())
    assert text == f"{HEADER}{CAT.rstrip()}\n\n{new_entry('dog').rstrip()}"


def test_an_obsolete_entry_is_revived(tmp_path):
    text = filled(GettextDocument, tmp_path, entry("old"), existing=HEADER + EXTRA)
    assert text == HEADER + EXTRA.replace("#~ ", "")


@pytest.mark.parametrize(
    ("kind", "text"),
    [(GettextDocument, TEMPLATE), (XliffDocument, XLIFF_1), (XliffDocument, XLIFF_2)],
    ids=["po", "xliff-1.2", "xliff-2"],
)
def test_a_file_may_be_its_own_template(tmp_path, kind, text):
    assert filled(kind, tmp_path, text, existing=text) == filled(kind, tmp_path, text)


def xliff_1(*bodies):
    files = "".join(
        f'<file original="{name}" source-language="en" target-language="fr">\n'
        f"<body>\n{body}</body></file>\n"
        for name, body in enumerate(bodies)
    )
    return f"<xliff xmlns='urn:oasis:names:tc:xliff:document:1.2'>\n{files}</xliff>"


def unit(name, source, rest=""):
    return f'<trans-unit id="{name}"><source>{source}</source>{rest}</trans-unit>\n'


def new_unit(name, source, rest=""):
    marks = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
    return unit(name, source, f"<target {marks}>{source}!</target>{rest}")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_xliff_file_gets_the_new_units_groups_and_files(tmp_path, ending):
    cat = unit("c", "a\n  cat", "<target state='final' >l&apos;un<x id='1'></x></target>")
    dog, gone = unit("d", "dog", "<target>chien</target>"), unit("g", "x", "<target>y</target>")
    locked = f'<group translate="no">{unit("l", "Tamis")}</group>\n'
    body = unit("a", "ant", "<target>Ameise</target>") + unit("c", "a cat")
    body += f"<group>\n{unit('d', 'dog')}{unit('e', 'eel')}</group>\n{locked}"
    template = xliff_1(body, unit("c", "cow"))
    existing = xliff_1(f"{cat}<group>\n{dog}</group>\n{gone}")
    body = f"{new_unit('a', 'ant')}{cat}<group>\n{dog}{new_unit('e', 'eel')}</group>\n{locked}"
    expected = xliff_1(body + gone, new_unit("c", "cow"))
    existing, expected = (text.replace("\n", ending) for text in (existing, expected))
    assert filled(XliffDocument, tmp_path, template, existing=existing) == expected
    assert filled(XliffDocument, tmp_path, template, existing=expected) == expected


def test_a_changed_source_keeps_its_old_target_beside_the_new_one(tmp_path):
    old = '<source>cat</source><target state="final">chat</target>'
    existing = xliff_1(f'<trans-unit id="a" approved="yes">{old}<note>n</note></trans-unit>\n')
    kept = f'<alt-trans alttranstype="previous-version">{old}</alt-trans><note>n</note>'
    text = filled(XliffDocument, tmp_path, xliff_1(unit("a", "dog")), existing=existing)
    assert text == xliff_1(new_unit("a", "dog", kept))


def test_xliff_2_keeps_the_segments_that_have_not_changed(tmp_path):
    existing = filled(XliffDocument, tmp_path, XLIFF_2).replace("!", " fini")
    template = XLIFF_2.replace("<source>cat", "<source>dog")
    text = filled(XliffDocument, tmp_path, template, existing=existing)
    assert re.findall(r"(\w+!?)</target>", text) == ["fini", "dog!"]
    assert 'It was "cat", with the target "chat".</note></notes><segment' in text
    assert "final" not in text


@pytest.mark.parametrize(
    ("kind", "template", "existing", "message"),
    [
        (GettextDocument, entry("a"), HEADER.replace(": fr", ": de"), "target language is de"),
        (XliffDocument, XLIFF_1, xliff_1("").replace('"fr"', '"de"'), "target language is de"),
        (XliffDocument, XLIFF_1, XLIFF_2, "another version of XLIFF"),
    ],
    ids=["po", "xliff", "version"],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, kind, template, existing, message):
    with pytest.raises(UserError, match=f"existing.*{message}"):
        filled(kind, tmp_path, template, existing=existing)
