"""The untranslated entries of PO and XLIFF files are filled, and all else stays as it is."""

import re
import shutil
import subprocess

import polib
import pytest
from lxml import etree

from tamis import api
from tamis.corpus.streams import InputFile
from tamis.documents.document import Suggestion
from tamis.documents.gettext.document import GettextDocument
from tamis.documents.xliff.document import XliffDocument
from tamis.text.languages import Languages
from tests.support.toy import ROOT

MODEL = ROOT / "tests/stored/model-1"
DONE = '#: a.c:1\nmsgid   "cat"\nmsgstr ""\n"chat"\n\n#, fuzzy\nmsgid "dog"\nmsgstr "chein"\n\n'
TEMPLATE = rf"""# A title
msgid ""
msgstr ""
"Language: \n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; "
"plural=EXPRESSION;\n"

{DONE}#. A note
#, c-format
msgctxt "menu"
msgid "red %s sees \"%d\"\n\tsmall dog\n"
msgstr ""

#, c-format
msgid "tall cat"
msgid_plural "%d tall cat"
msgstr[0] ""
msgstr[1] ""

#~ msgid "old"
#~ msgstr ""
"""
INLINE = (
    'red <g id="1">cat <x id="2"/></g> sees <bpt id="3">&lt;b></bpt>dog<ept id="3">&lt;/b></ept>'
    " &amp; bird"
)
XLIFF_1 = f"""<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">
<file source-language="en-US"><body><!-- a comment -->
<trans-unit id="a"><source>{INLINE}</source><note>n</note></trans-unit>
<trans-unit id="b"><source>cat</source><target>chat</target></trans-unit>
<trans-unit id="c" translate="no"><source>dog</source></trans-unit>
<trans-unit id="d"><source>bird</source><target state="new">bird</target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">
<file id="f"><unit id="a"><segment><source>red <pc id="1">cat</pc> <ph id="2"/></source></segment>
<segment state="final"><source>cat</source><target>chat</target></segment></unit></file></xliff>"""


def shout(text):
    return Suggestion(f"{text}!")


def doubt(confidence, *warnings):
    return lambda text: Suggestion(f"{text}!", confidence, warnings)


def filled(kind, folder, text, tgt="fr", translate=shout, existing=None):
    """Return a document of this class, in which each segment is translated by adding a "!"."""
    (folder / "input").write_bytes(text.encode())
    document = kind(InputFile(folder / "input"), Languages("en", tgt))
    if existing is not None:
        (folder / "existing").write_bytes(existing.encode())
        document.keep_translations(InputFile(folder / "existing"))
    suggestions = [translate(segment.text) for segment in document.segments()]
    return document.render(suggestions).content.decode()


@pytest.mark.parametrize(
    ("language", "forms"),
    [("de", ["tall cat!", "%d tall cat!"]), ("ru", ["%d tall cat!"] * 3), ("ja", ["%d tall cat!"])],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_template_gets_its_languages_plurals(tmp_path, language, forms, ending):
    text = filled(GettextDocument, tmp_path, TEMPLATE.replace("\n", ending), language)
    assert DONE.replace("\n", ending) in text
    catalogue = polib.pofile(text)
    assert list(catalogue[3].msgstr_plural.values()) == forms
    assert catalogue[3].flags == ["fuzzy", "c-format"]
    assert catalogue[2].tcomment == "Machine translation by Tamis"
    assert catalogue.metadata["Language"] == language
    assert catalogue.metadata["Plural-Forms"].startswith(f"nplurals={len(forms)};")
    assert filled(GettextDocument, tmp_path, text, language) == text


@pytest.mark.parametrize("text", [TEMPLATE, TEMPLATE[TEMPLATE.index("#: a.c") :]])
def test_msgfmt_accepts_what_a_model_filled(tmp_path, text):
    (tmp_path / "app.pot").write_text(text)
    assert api.Translator(MODEL).fill(tmp_path / "app.pot", tmp_path / "fr.po") == 2
    assert polib.pofile(tmp_path / "fr.po")[2].msgstr.count("\n\t") == 1
    if not shutil.which("msgfmt"):
        pytest.skip("gettext is not installed")
    subprocess.run(["msgfmt", "--check", "--use-fuzzy", "fr.po"], cwd=tmp_path, check=True)


def test_the_rules_of_java_and_python_formats_are_kept(tmp_path):
    text = '#, java-format\nmsgid "l\'a {0}"\nmsgstr ""\n\n#, python-format\nmsgid "One"\n'
    text += 'msgid_plural "%d"\nmsgstr[0] ""\n'
    java, python = polib.pofile(filled(GettextDocument, tmp_path, text, "de"))
    assert (java.msgstr, python.msgstr_plural) == ("l''a {0}!", {0: "%d!", 1: "%d!"})


def test_a_file_for_another_language_is_refused(tmp_path):
    with pytest.raises(api.UserError, match="target language is de"):
        filled(GettextDocument, tmp_path, TEMPLATE.replace("Language: ", "Language: de"))
    with pytest.raises(api.UserError, match="line 3: the source language is de"):
        filled(XliffDocument, tmp_path, XLIFF_1.replace("en-US", "de"))


def test_xliff_1_keeps_its_inline_codes(tmp_path):
    text = filled(XliffDocument, tmp_path, XLIFF_1)
    marks = 'state="needs-review-translation" state-qualifier="mt-suggestion"'
    assert f"<target {marks}>{INLINE.replace('b>', 'b&gt;')}!</target><note>" in text
    assert [t.text for t in etree.fromstring(text.encode()).iter("{*}target")][1:] == [
        "chat",
        "bird!",
    ]
    assert 'target-language="fr"><body><!-- a comment -->' in text
    assert filled(XliffDocument, tmp_path, text) == text


@pytest.mark.parametrize("text", [XLIFF_1, XLIFF_2])
def test_machine_output_is_not_read_back_as_a_pair(tmp_path, text):
    (tmp_path / "in.xlf").write_text(text)
    api.Translator(MODEL).fill(tmp_path / "in.xlf", tmp_path / "out.xlf")
    source, target = list(etree.parse(tmp_path / "out.xlf").iter("{*}source", "{*}target"))[:2]
    codes = ([child.items() for child in side.iterdescendants()] for side in (source, target))
    assert sorted(next(codes)) == sorted(next(codes))
    assert api.audit(tmp_path / "out.xlf", src="en", tgt="fr")["pairs"]["kept"] == 1


def test_escapes_keep_their_meaning(tmp_path):
    key = r"\a\033[1mcat\x07 \\a \303\251"
    text = filled(GettextDocument, tmp_path, f'msgid "{key}"\nmsgstr ""\n')
    assert text.endswith(f'msgid "{key}"\n' + r'msgstr "\a\033[1mcat\a \\a é!"' + "\n")


def test_xliff_gets_a_language_tag_with_a_hyphen(tmp_path):
    assert 'trgLang="pt-BR"' in filled(XliffDocument, tmp_path, XLIFF_2, "pt_BR")


def test_text_between_markers_that_forbid_it_is_not_translated(tmp_path):
    protected = '<sm id="m" translate="no"/>big <ph id="3"/>dog'
    text = XLIFF_2.replace("red <pc", f'red {protected}<em startRef="m"/> <pc')
    text = text.replace("</source></segment>", '<sm id="n" translate="no"/>on</source></segment>')
    text = text.replace(
        "</unit>", '<segment><source>off<em startRef="n"/> cat</source></segment></unit>'
    )
    (tmp_path / "input").write_text(text)

    def capitals(messages):
        return [
            Suggestion(re.sub(r"\b[a-z]{2,}\b", lambda w: w[0].upper(), m.text)) for m in messages
        ]

    document = XliffDocument(InputFile(tmp_path / "input"), Languages("en", "fr"))
    written = document.render(capitals(document.segments())).content
    targets = etree.fromstring(written).iter("{*}target")
    assert ["".join(each.itertext()) for each in targets] == [
        "RED big dog CAT on",
        "chat",
        "off CAT",
    ]
    assert written.count(protected.encode()) == 2


@pytest.mark.parametrize("second", ['<mrk mtype="seg" mid="2"/>', ""])
def test_an_empty_segment_of_a_unit_is_filled(tmp_path, second):
    def marks(*texts):
        return [f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(texts, 1)]

    done = marks("un", "", "trois")
    unit = f"<seg-source>{' '.join(marks('one', 'two', 'three'))}</seg-source>"
    middle = f"{second} " if second else ""
    unit += f"<target>{done[0]} {middle}{done[2]}</target>"
    text = filled(XliffDocument, tmp_path, XLIFF_1.replace("<target>chat</target>", unit))
    assert " ".join(marks("un", "two!", "trois")) + "</target>" in text


@pytest.mark.parametrize("group", ['<g id="g"></g>', ""])
def test_a_missing_segment_goes_into_its_group(tmp_path, group):
    one, two = (f'<mrk mtype="seg" mid="{n}">%s</mrk>' for n in (1, 2))
    unit = f'<seg-source>{one % "one"} <g id="g">{two % "two"}</g></seg-source>'
    unit += f"<target>{one % 'un'} {group}</target>"
    text = XLIFF_1.replace("<target>chat</target>", unit)
    text = filled(XliffDocument, tmp_path, text, translate=doubt(0.5))
    assert f'{one % "un"} <g id="g">{two % "two!"}</g></target>' in text
    assert ">Segment 2: Confidence: 0.50.</note>" in text


@pytest.mark.parametrize(
    ("flag", "message", "seen"),
    [
        ("c-format", "% d of %s, 5%% done", "<t0/> of %s, 5%% done"),
        ("php-format", "%'.10d is %1$s", "<t0/> is %1$s"),
        ("no-c-format", "5% done", "5% done"),
        ("java-format", "Don''t type '{0}' in {1}", "Don't type <t0/> in {1}"),
    ],
)
def test_the_syntax_of_a_format_is_hidden_from_the_model(tmp_path, flag, message, seen):
    text = f'#, {flag}\nmsgid "{message}"\nmsgstr ""\n'
    text = filled(GettextDocument, tmp_path, text, translate={seen: shout(seen)}.get)
    assert text.endswith(f'msgstr "{message}!"\n')


@pytest.mark.parametrize(
    ("message", "translation", "is_filled"),
    [
        ("% d in %s", "%s a <t0/>", False),
        ("%lu in %s", "%l u dans %s", False),
        ("%1$d in %2$s", "%2$s a %1$d", True),
        ("%d: %m", "%m : %d", True),
        ("{0} in {1,date}", "{1,date} a {0}", True),
        ("{0} in {1,date}", "{0} dans {1,jour}", False),
    ],
)
def test_arguments_must_keep_their_order(tmp_path, message, translation, is_filled):
    flag = "java-format" if "{" in message else "c-format"
    text = f'#, {flag}\nmsgid "{message}"\nmsgstr ""\n'
    text = filled(GettextDocument, tmp_path, text, translate=lambda _: Suggestion(translation))
    assert polib.pofile(text)[0].msgstr == translation * is_filled


def test_filling_a_po_file_again_replaces_its_comments(tmp_path):
    text = TEMPLATE.replace("#. A note", "# Ask Ann\n#. A note")
    text = filled(GettextDocument, tmp_path, text, "de", doubt(0.5, "it is odd"))
    text = re.sub(r'(?m)^(msgstr(\[1\])?) ".*!"', r'\1 ""', text)
    *_, single, plural, _ = polib.pofile(
        filled(GettextDocument, tmp_path, text, "de", doubt(0.876))
    )
    assert single.tcomment == "Machine translation by Tamis\nConfidence: 0.88\nAsk Ann"
    assert plural.tcomment.splitlines() == [
        "Machine translation by Tamis",
        "Confidence of msgstr[1]: 0.88",
        "Confidence of msgstr[0]: 0.50",
        "Check msgstr[0]: it is odd.",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (XLIFF_1, '</target><note>n</note><note from="Tamis" annotates="target">%s</note>'),
        (
            XLIFF_2,
            '<unit id="a"><notes><note category="tamis:machine-translation" appliesTo="target">'
            "Segment 1: %s</note></notes><segment",
        ),
    ],
    ids=["1.2", "2"],
)
def test_filling_an_xliff_file_again_replaces_its_notes(tmp_path, text, expected):
    text = filled(XliffDocument, tmp_path, text, translate=doubt(0.5, "<b> is odd"))
    assert expected % "Confidence: 0.50. Check: &lt;b&gt; is odd." in text
    emptied = re.sub("<target[^>]*>[^\n]*?!</target>", "<target/>", text)
    text = filled(XliffDocument, tmp_path, emptied, translate=doubt(0.9))
    assert expected % "Confidence: 0.90." in text
    assert "odd" not in text
