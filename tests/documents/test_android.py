"""The strings of Android's resources are translated, with their escapes, tags and plurals."""

import pytest
from hypothesis import given, settings
from lxml import etree

from tamis.errors import UserError
from tests.documents.keyed_samples import as_people_save, hostile_texts, opened, rendered

XLIFF = 'xmlns:xliff="urn:oasis:names:tc:xliff:document:1.2"'
PLURAL = """    <plurals name="files">
        <item quantity="one">one file</item>
        <item quantity="other">%d files</item>
    </plurals>
"""
SOURCE = rf"""<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE resources [<!ENTITY app "Café">]>
<resources {XLIFF}>
    <!-- Déjà vu -->
    <string name="app" translatable="false">name</string>
    <string name="same">@string/app</string>
    <color name="red">#f00</color>
    <string name="empty"/>
    <string name="escaped">don\'t say \"caf\u00e9\"\n
        &amp; go </string>
    <string name="quoted">"it's  so"</string>
    <string name="html"><![CDATA[a <i>b</i>]]></string>
    <string name="tags"><b>hi</b> <xliff:g id="n">%s</xliff:g> in &app;</string>
    <string-array name="sizes">
        <item>small</item>
        <item>@string/app</item>
    </string-array>
{PLURAL}</resources>
"""


@pytest.mark.parametrize("source", as_people_save(SOURCE))
def test_the_texts_are_decoded_and_a_copy_is_the_same_file(tmp_path, source):
    document = opened(tmp_path, "strings.xml", source)
    assert [segment.text for segment in document.segments()][:5] == [
        'don\'t say "café"\n & go',
        "it's  so",
        "a <i>b</i>",
        "<t0>hi</t0> <t2/> in <t3/>",
        "small",
    ]
    assert rendered(document, str) == source


def test_a_translation_is_escaped_and_keeps_its_markup(tmp_path):
    text = rendered(opened(tmp_path, "strings.xml", SOURCE), lambda text: f"?l'{text}")
    for part in (
        r">\?l\'don\'t say \"café\"\n &amp; go<",
        r"><![CDATA[\?l\'a <i>b</i>]]><",
        r""">\?l\'<b>hi</b> <xliff:g id="n">%s</xliff:g> in &app;<""",
        '"false">name<',
        "<item>@string/app</item>",
    ):
        assert part in text


@given(hostile_texts.filter(str.strip))
@settings(max_examples=60, derandomize=True, deadline=None)
def test_any_translation_stays_text(tmp_path_factory, text):
    folder = tmp_path_factory.getbasetemp()
    translated = rendered(opened(folder, "strings.xml", SOURCE), lambda _: text, ["a --> b"])
    assert len(etree.fromstring(translated.encode()).findall("string")) == 7
    read_again = opened(folder, "strings.xml", translated).segments()
    assert [each.text for each in read_again] == [text] * 8


@pytest.mark.parametrize(
    ("language", "forms"),
    [
        ("ja", [("other", "%d files", None)]),
        ("de", [("one", "one file", None), ("other", "%d files", None)]),
        (
            "ru",
            [
                ("one", "%d files", 21),
                ("few", "%d files", 2),
                ("many", "%d files", None),
                ("other", "%d files", 1.5),
            ],
        ),
    ],
)
@pytest.mark.parametrize("existing", [None, "<resources/>"])
def test_a_plural_gets_the_targets_quantities(tmp_path, language, forms, existing):
    source = f"<resources>\n{PLURAL}</resources>"
    document = opened(tmp_path, "strings.xml", source, existing, language)
    assert [each.form_count for each in document.segments()] == [count for *_, count in forms]
    items = "".join(f'        <item quantity="{n}">{text.upper()}</item>\n' for n, text, _ in forms)
    assert rendered(document) == (
        f'<resources>\n    <plurals name="files">\n{items}    </plurals>\n</resources>'
    )


def test_an_update_adds_only_what_is_missing(tmp_path):
    source = f"""<resources {XLIFF}>
    <string name="key" translatable="false">x</string>
    <string name="a">a</string>
    <string name="b">b <xliff:g>%s</xliff:g></string>
    <string name="c">c</string>
{PLURAL}</resources>"""
    existing = f"""<resources>
    <string name="a">à</string> <!-- mine -->
    <string name="c"/>
{PLURAL}</resources>"""
    comment = "<!-- Check this machine translation (confidence 0.25): odd. -->"
    document = opened(tmp_path, "strings.xml", source, existing)
    assert (
        rendered(document, lambda text: f"{text}!", ["odd"])
        == f"""<resources {XLIFF}>
    <string name="a">à</string> <!-- mine -->
    {comment}
    <string name="b">b <xliff:g>%s</xliff:g>!</string>
    {comment}
    <string name="c">c!</string>
{PLURAL}</resources>"""
    )


def test_an_update_that_would_break_the_file_is_refused(tmp_path):
    document = opened(tmp_path, "strings.xml", SOURCE, "<resources/>")  # It lacks the entity.
    with pytest.raises(UserError, match="is left as it is"):
        rendered(document, str)


def test_a_damaged_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="line 2: this is not XML"):
        opened(tmp_path, "strings.xml", "<resources>\n<string>a & b</string></resources>")
