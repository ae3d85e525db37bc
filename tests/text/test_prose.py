"""Prose is words, ordinary punctuation and plain numbers. All else is found as a span."""

import polars as pl
import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.text.accelerators import with_accelerator, without_accelerator
from tamis.text.finding import find_all, without_spans
from tamis.text.prose import MIGHT_HAVE_CODE, find_codes
from tamis.text.scripts import alphabet_of
from tamis.text.spans import MIGHT_HAVE_SPAN, SPAN, compiled, is_positional

PLACEHOLDERS = [
    "%s", "%(name)s", "%1$s", "%'.8d", "%<who>s", "%1", "{0}", "{a:{w}.{p}f}", "{ -app }",
    "{{- who}}", "{{ who|upper }}", "{% if a %}", "{0,choice,0#no cats|1#a cat}", "#{who}",
    "$t(a.b)", "$WHO$", "%who%", "$1", "$a", ":who", ":smile:", "[[who]]", "[% who %]", "@@who@@",
    "*|WHO|*", "((who))", "<%= who %>", "<!-- a > b -->", "&nbsp;", "⟦who⟧", "!who!", "[who]",
]  # fmt: skip
CODES = [
    "192.168.100.200", "fe80::1", "v1.2.3", "120.0.6099.109", "4077719205", "007", "L2", "JIRA-12",
    "2029-12-31", "31.12.2029", "3/4/29", "10:15:20", "2029-12-31 23:59:01", "555-0142",
    "+44 20 7946 0958", "(202) 555-0142", "+1 (202) 555-0142", "d MMM yyyy", "HH:mm", "--dry-run",
    "-v", ".env", "/usr/share/", "~/été.txt", "setup.py", "max_size", "getUserName", "C++",
    r"C:\Program Files (x86)\App\x.exe", r"C:\new\table", "os.path.join(a, b)", "=SUM(A1:A3)",
    "a[0][1]", "/home/{user}/bin", "%d/%d", ":py:func:`open`", ":ref:`a b`",
    "`two  words`", "Ctrl+C", "≤", "❌",
    "👩\u200d💻", "<code>the cat</code>", "<b>%s</b>", "<i>Alt</i>+<i>F4</i>", "<input disabled>",
    "https://example.com/a_(b)", "https://fr.wikipedia.org/wiki/Été", "josé@example.com",
]  # fmt: skip
PROSE = [
    "In 2024, 1,250 or 3.5% of 1 250 000,5 and/or 10-12 (e.g. U.S. Ph.D.) cost $25 or -40 €.",
    "A 5-year-old's 10km run in the mid-1990s, at 14:30 or 14h30, 20°C, 5 m² — really?!",
    "Save & exit the file(s) of Article 5(2)(a)... Wait...what? World War II, 5 mm x 3 mm.",
    "« L'été », dit-elle : ¿qué? EU:n 5'te col·lecció ק״מ हिन्दी می‌خواهم 门开着，灯关了。",
]


def spans_in(text, alphabet=None):
    return [text[span.start : span.end] for span in find_all(text, alphabet)]


@pytest.mark.parametrize("span", PLACEHOLDERS + CODES)
def test_a_span_is_found_whole(span):
    assert spans_in(f"See {span}, then go.") == [span]


@pytest.mark.parametrize("text", PROSE)
def test_prose_has_no_span(text):
    assert spans_in(text) == []


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("a {n}-day trip for l'{who}", ["{n}", "{who}"]),
        ("CO2-neutral Password* Windows®", ["CO2", "*", "®"]),
        ("请输入:who和max_size를", [":who", "max_size"]),
        (r"one\nTwo", [r"\n"]),
        ("**very _big_ cat**", ["**", "_", "_", "**"]),
        (
            "[![a cat](c.png)](https://example.org)",
            ["[", "![", "](c.png)", "](https://example.org)"],
        ),
        ("the `big cat <https://example.org>`_", ["`", " <https://example.org>`_"]),
        ("[b]big cat[/b] \x1b[1mnow\x1b[0m", ["[b]", "[/b]", "\x1b[1m", "\x1b[0m"]),
        ('<a href="<t1/>">big cat</a>', ['<a href="<t1/>">', "</a>"]),
        ("{n, plural, other {{a} of {b}}}", ["{n, plural,", " other {", "{a}", "{b}", "}", "}"]),
    ],
)
def test_the_words_beside_and_inside_markup_stay_prose(text, spans):
    assert spans_in(text) == spans


def test_a_word_in_a_foreign_script_is_no_prose():
    assert without_spans("Анна uses Ωmega 灯 café", alphabet_of("fr")) == "uses café"
    assert without_spans("Анна uses 灯", alphabet_of("ru")) == "Анна"
    assert without_spans("Анна uses 灯", alphabet_of("und")) == "Анна uses 灯"


@pytest.mark.parametrize(
    ("span", "has_order"),
    [("%s", True), ("{:.2f}", True), ("<b>%d</b>", True), ("%1$s", False), ("{0}", False)],
)
def test_only_unnamed_placeholders_have_an_order(span, has_order):
    assert is_positional(span) == has_order


ODD_TEXT = st.text("aaabAByM0123 .,:-/()'!_%${}<>[]`@灯é", max_size=14)


@settings(max_examples=2000)
@given(ODD_TEXT)
def test_the_quick_tests_miss_no_span(text):
    assert regex.search(MIGHT_HAVE_CODE, text) or not any(find_codes(text))
    assert compiled(MIGHT_HAVE_SPAN).search(text) or not compiled(SPAN).search(text)


@given(st.lists(ODD_TEXT, min_size=30, max_size=30))
def test_python_and_polars_find_the_same_spans(texts):
    by_polars = pl.Series(texts).str.extract_all(SPAN).to_list()
    assert by_polars == [[span[0] for span in compiled(SPAN).finditer(text)] for text in texts]


def is_word(word):
    return word.lower() in ("off", "as", "file", "name", "filename")


@pytest.mark.parametrize(
    "label", ["&File", "Pass&word:", "_Save", "Save _as", "Turn o_ff", "Con~figure", "文件(&F)..."]
)
def test_an_accelerator_comes_out_and_goes_back(label):
    bare, accelerator = without_accelerator(label, is_word)
    assert not set(bare) & set("&_~")
    assert with_accelerator(bare, accelerator) == label


@pytest.mark.parametrize(
    "text",
    [
        "R&D",
        "Save & exit",
        "file_name",
        "src_dir",
        "Call _init.",
        "_As is_",
        "~/a",
        "&amp;",
        "a && b",
    ],
)
def test_other_markers_are_no_accelerators(text):
    assert without_accelerator(text, is_word) == (text, None)
