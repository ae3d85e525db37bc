"""Translation memories are read without their markup, and hostile XML is refused."""

import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    PAIRS,
    TMX,
    as_tmx,
    unit,
)
from tests.support.toy import texts

SAME_PAIRS = {
    "memory.tmx": TMX,
    "utf-16.tmx": TMX.encode("utf-16"),
    "latin.tmx": TMX.replace('"1.0"', '"1.0" encoding="ISO-8859-1"').encode("latin-1"),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    assert texts(read(name, SAME_PAIRS[name])) == PAIRS


def test_inline_markup_is_not_text(read):
    marked = "A <bpt>&lt;b></bpt>big<ept>&lt;/b></ept> <hi>cat</hi><!-- c --><ph>%x<sub>y</sub></ph> &amp;"
    assert texts(read("a.tmx", as_tmx(unit(en=marked, fr="x") + unit(en="alone")))) == [
        ("A big cat &", "x"),
        ("alone", ""),
    ]


def test_a_code_for_a_line_break_parts_two_words(read):
    body = unit(en="One<ph>&lt;br/></ph>two", fr='Un<ph type="lb"/>deux')
    assert texts(read("a.tmx", as_tmx(body))) == [("One two", "Un deux")]


# These entities would expand to a billion laughs.
LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


BAD_FILES = {
    "cut.tmx": (TMX[:-30], "line 3: this is not XML"),
    "other.tmx": (as_tmx(unit(en="a", de="b")), "no en-fr pairs. Its languages are 'de', 'en'"),
    "deep.tmx": (as_tmx(unit(en="<hi>" * 300 + "</hi>" * 300, fr="b")), "not XML.*depth"),
    "laughs.tmx": (f'<!DOCTYPE t [<!ENTITY e0 "ha">{LAUGHS}]><t>{unit(en="&e9;")}</t>', "not XML"),
    "outside.tmx": (f'<!DOCTYPE t [<!ENTITY e SYSTEM "outside.tmx">]><t>{unit(en="&e;")}</t>', "not XML"),
    "long.tmx": (as_tmx(unit(en="a" * 1_000_001, fr="b")), "line 1: longer than the limit"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)
