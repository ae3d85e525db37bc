"""Markdown and HTML are translated in place, and no text of a model becomes markup."""

import re
from html import unescape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tamis.corpus.streams import InputFile
from tamis.documents.document import Suggestion
from tamis.documents.markup.html import HtmlDocument
from tamis.documents.markup.markdown import MarkdownDocument
from tamis.errors import UserError
from tamis.text.languages import Languages

# In these two files, all the prose is in capitals, and nothing else is.
MARKDOWN = """---
title: kept
---
TITLE
=====

> [!note]
> - [x] RUN `a
>   b` AND [OPEN](a_b.md "TIP")[^n]\\
>   THEN ![LOGO](c.png) $x_1$ :tada: https://a.b/c_d_

| NAME | `a\\|b` OR **BOLD** |
|---|---|

<p align="center"><img alt="BADGE" src="x"> TEXT</p>

<div translate="no">

kept *too*

</div>

    code

[^n]: NOTE <kbd>ctrl</kbd> {{ name }}

[label]: /url "kept"
"""
HTML = """<!doctype html><html lang="en"><title>TITLE</title>
<meta name="description" content="ABOUT"><meta name="viewport" content="kept">
<script>if (a<b) c("<p>")</script><!-- kept --><![ broken ]></>
<p class="notranslate">kept <b translate=yes>BACK</b><p>RUN <code>a</code> &amp; <i>GO<br>
ON {{ a < b }}{% if c %}YES{% endif %}</b></p>
<input type=submit value='SEND'><input value=kept placeholder="NAME"><pre>kept</pre><a href="x
"""
SAMPLES = [(MarkdownDocument, MARKDOWN), (HtmlDocument, HTML)]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("markup") / "input"

    def read(kind, content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return kind(InputFile(path), Languages("en", "fr"))

    return read


def written(document, *texts):
    return document.render([Suggestion(text) for text in texts]).content.decode()


def texts_of(document):
    return [segment.text for segment in document.segments()]


@pytest.mark.parametrize(("kind", "sample"), SAMPLES, ids=["markdown", "html"])
@pytest.mark.parametrize(
    "saved",
    [
        str,
        str.rstrip,
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    ],
)
def test_all_the_prose_changes_and_nothing_else(read, kind, sample, saved):
    document = read(kind, saved(sample))
    assert written(document, *texts_of(document)) == saved(sample)
    changed = [re.sub("[A-Za-z]{2,}", "mot", text) for text in texts_of(document)]
    expected = re.sub("[A-Z]{2,}", "mot", sample).replace('lang="en"', 'lang="fr"')
    assert written(document, *changed) == saved(expected)


def test_a_wrapped_paragraph_is_one_segment_of_plain_characters(read):
    document = read(MarkdownDocument, "# A\n\n> Red &amp; \\*\n> *blue*  \n> `c` cat\n")
    assert document.segments()[1][:2] == (3, "Red & * <t0>blue</t0>\n<t2/> cat")


def test_each_link_of_a_menu_is_a_segment(read):
    document = read(HtmlDocument, "<nav><a href=a>Home</a> | <a href=b><b>About us</b></a></nav>")
    assert texts_of(document) == ["Home", "About us"]


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("**a** b", "<t0>mot :</t0>suite", "**mot** :suite"),
        ("a *b* c", "un<t0> mot </t0>ici", "un *mot* ici"),
        ("a _b_", "l'<t0>mot</t0>", "l'_mot_"),
        ("a _b_", "des <t0>mot</t0>s", "des *mot*s"),
        ("a *b `c`*", "<t0>mot <t2/></t0>s", "<em>mot `c`</em>s"),
        ("a", "2 * 3 & a_b [c] < 4", "2 * 3 & a_b [c] < 4"),
        ("a", "1. *b*", "1\\. \\*b\\*"),
        ("|a|\n|-|", "b|c", "|b\\|c|\n|-|"),
        ("a [b]\n\n[b]: /u", "<t0>c</t0> d", "[c][b] d\n\n[b]: /u"),
        ("![b][]\n\n[b]: /u", "c]", "![c\\]][b]\n\n[b]: /u"),
        ("# A b\n[1](#a-b)", "C", '# <a id="a-b"></a>C\n[1](#a-b)'),
    ],
)
def test_markdown_is_respelled_only_where_it_must_be(read, source, translation, expected):
    assert written(read(MarkdownDocument, source), translation) == expected


SIGNS = [*"#|*_`[]()<>&!\\\"'-+=:~$ a", "1. ", "<b>", "&amp;", "```", "---", "{{", "}}"]
hostile = st.lists(st.sampled_from(SIGNS), max_size=4).map("".join)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(["{}", "- {}", "## {}", "{}\n===", "|{}|\n|-|"]), st.tuples(*[hostile] * 4))
def test_hostile_text_stays_text_and_the_markup_survives(read, frame, texts):
    source = frame.format("a **b** [c](/u) `d`")
    translation = "{}x<t4/>{}<t2>y{}</t2><t0>z{}</t0>".format(*texts)
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    page = render(written(read(MarkdownDocument, source), translation))
    assert sorted(re.findall("<.*?>", page)) == sorted(re.findall("<.*?>", render(source)))
    shown = unescape(re.sub("<.*?>", "", page))
    assert "".join(shown.split()) == "{}xd{}y{}z{}".format(*texts).replace(" ", "")


def test_hostile_text_is_escaped_in_html(read):
    page = written(read(HtmlDocument, "<p title=a>b</p>"), 'c "d"', "<i> & {{ e }}")
    assert page == '<p title="c &quot;d&quot;">&lt;i&gt; &amp; &#123;{ e }}</p>'


@pytest.mark.parametrize("translation", ["", "c", "</t0>c<t0>", "<t0>c</t0><t0>d</t0>"])
def test_a_translation_with_damaged_tags_is_refused(read, translation):
    rendered = read(MarkdownDocument, "\na *b*").render([Suggestion(translation)])
    assert rendered == (b"\na *b*", 0, [2], ())


def test_a_page_in_another_charset_becomes_utf_8_and_says_so(read):
    document = read(HtmlDocument, b'<html><meta charset="ISO-8859-1"><p>\x93caf\xe9\x94')
    assert texts_of(document) == ["“café”"]
    assert written(document, "thé") == '<html lang="fr"><meta charset="utf-8"><p>thé'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<p>\ncaf\xe9", "line 2: byte 0xE9"),
        (b"<meta charset=unheard>", "line 1: the charset unheard"),
        (b"<html lang=de>", "line 1: the source language is de"),
    ],
)
def test_a_page_that_cannot_be_translated_is_refused(read, content, message):
    with pytest.raises(UserError, match=message):
        read(HtmlDocument, content)
