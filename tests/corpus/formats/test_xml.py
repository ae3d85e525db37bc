"""TMX and XLIFF treat inline codes and several languages alike."""

import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    as_tmx,
    as_xliff,
    trans_unit,
    unit,
)
from tests.support.toy import texts


def test_a_code_that_both_sides_have_leaves_one_placeholder_on_each(read):
    who, what = (f'<x id="I" equiv-text="{{{{ {name} }}}}"/>' for name in ("who", "what"))
    units = trans_unit(f"{who} likes {what}", f"{what} plaît à {who}")
    units += trans_unit('{1} <x id="7"/>and <x id="8"/>', '<x id="8"/> et<x id="9"/> {1}')
    assert texts(read("a.xlf", as_xliff(("fr", units)))) == [
        ("{{ who }} likes {{ what }}", "{{ what }} plaît à {{ who }}"),
        ("{1} and {2}", "{2} et {1}"),
    ]
    bold = '<bpt i="{0}" x="{1}">[</bpt>{2}<ept i="{0}">]</ept>'.format
    body = unit(en=f"{bold(1, 1, 'red')} {bold(2, 2, 'cat')}", fr=f"{bold(1, 2, 'chat')} {bold(2, 1, 'roux')}")  # fmt: skip
    assert texts(read("a.tmx", as_tmx(body))) == [("{1}red{2} {3}cat{4}", "{3}chat{4} {1}roux{2}")]


def test_the_wanted_pair_is_taken_from_several_and_scripts_are_never_merged(read):
    words = {"de": "Tür", "zh-CN": "门", "fr": "porte", "zh-TW": "門"}
    xliff = as_xliff(*((code, trans_unit("door", word)) for code, word in words.items()))
    tmx = as_tmx("".join(unit(**{"en": "door", code: word}) for code, word in words.items()))
    for name, content in (("a.xlf", xliff), ("a.tmx", tmx)):
        for code, word in {**words, "zh-Hant": "門"}.items():
            assert [pair for pair in texts(read(name, content, tgt=code)) if pair[1]] == [("door", word)]  # fmt: skip
        with pytest.raises(UserError, match="zh could mean 'zh-CN', 'zh-TW'"):
            read(name, tgt="zh")
