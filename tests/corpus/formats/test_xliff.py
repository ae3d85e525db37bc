"""XLIFF files are read as a corpus, without the targets that nobody has reviewed."""

import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    as_xliff,
    trans_unit,
)
from tests.support.toy import texts


def test_xliff_1_gives_a_pair_for_each_segment_in_either_direction(read):
    content = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
    <file source-language="fr-FR" target-language="en-US"><body><group>
    <trans-unit><source>Un <g id="1">chat</g><x id="2"/></source><target>A <g id="1">cat</g></target>
      <alt-trans><target>A tomcat</target></alt-trans></trans-unit>
    <trans-unit translate="no"><source>Tamis</source><target>Tamis</target></trans-unit>
    <trans-unit><source>Neuf</source><target state="new">Neuf</target></trans-unit>
    <trans-unit><source>Oui. Non.</source>
      <seg-source><mrk mtype="seg" mid="1">Oui.</mrk> <mrk mtype="seg" mid="2">Non.</mrk></seg-source>
      <target><mrk mtype="seg" mid="2">No.</mrk> <mrk mtype="seg" mid="1">Yes.</mrk></target>
    </trans-unit></group></body></file></xliff>"""
    expected = [("A {1}cat{2}", "Un {1}chat{2}"), ("", "Neuf"), ("Yes.", "Oui."), ("No.", "Non.")]
    assert texts(read("a.sdlxliff", content)) == expected
    with pytest.raises(UserError, match="no en-de pairs. Its languages are 'fr-FR', 'en-US'"):  # noqa: RUF043
        read("a.sdlxliff", tgt="de")


def test_xliff_2_gives_a_pair_for_each_segment_and_skips_notes(read):
    content = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en" trgLang="fr">
    <file><unit><notes><note>Not text</note></notes>
    <segment><source>A <pc id="1">cat</pc><ph id="2"/>.</source><target>Un chat.</target></segment>
    <ignorable><source> </source></ignorable>
    <segment><source>Yes.</source><target>Oui.</target></segment></unit></file></xliff>"""
    assert texts(read("a.xlf", content)) == [("A cat.", "Un chat."), ("Yes.", "Oui.")]


@pytest.mark.parametrize(
    ("state", "trados", "expected"),
    [
        ('state="needs-review-translation" state-qualifier="mt-suggestion"', "", ""),
        ('state-qualifier="fuzzy-match"', "", ""),
        ('state="final" state-qualifier="fuzzy-match"', "", "Oui"),
        ('state="needs-review-translation"', "", "Oui"),
        ("", 'conf="Draft" origin="tm" percent="81"', ""),
        ("", 'conf="Draft" origin="mt"', ""),
        ("", 'conf="Translated" origin="mt"', "Oui"),
    ],
)
def test_a_suggestion_counts_as_empty_until_it_is_reviewed(read, state, trados, expected):
    marked = '<mrk mtype="seg" mid="1">{}</mrk>'.format
    more = f'<seg-source>{marked("Yes")}</seg-source><sdl:seg id="1" {trados}/>'
    content = as_xliff(("fr", trans_unit("Yes", marked("Oui"), state, more)))
    assert texts(read("a.xlf", content)) == [("Yes", expected)]
