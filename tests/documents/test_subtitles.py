"""Subtitles are translated by whole sentences, and keep their cues, times and markup."""

import html
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis import api
from tamis.corpus.streams import InputFile
from tamis.documents.document import Suggestion
from tamis.documents.subtitles.document import SubtitleDocument
from tamis.documents.subtitles.sentences import MAX_SENTENCE_LENGTH
from tamis.text.languages import Languages
from tests.support.toy import ROOT

WEBVTT = """WEBVTT - A title
Language: en

STYLE
::cue(b) { color: red }

REGION
id:left

intro
00:01.000 --> 00:02.000 region:left align:start
<v Ann>Salt &amp; pepper  go

NOTE This is no subtitle.

Nor is this.
00:02.000 --> 00:03.000
<v Ann>on <00:02.400><c>the</c> <00:02.800>table

00:03.000 --> 00:04.000
<v.loud Bob>and sugar?</v>
"""


def srt(*cues):
    """Return an SRT file whose cues follow each other without a pause."""
    return "\n".join(
        f"{n}\n00:{n // 60:02}:{n % 60:02},000 --> 00:{n // 60:02}:{n % 60:02},900\n{text}\n"
        for n, text in enumerate(cues, 1)
    )


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def document(text):
        path.write_bytes(text.encode())
        return SubtitleDocument(InputFile(path), Languages("en", "fr"))

    path = tmp_path_factory.mktemp("subtitles") / "film.srt"
    return document


def texts(document):
    return [segment.text for segment in document.segments()]


def rendered(document, translations):
    return document.render([Suggestion(text) for text in translations]).content.decode()


@pytest.mark.parametrize(
    ("cues", "sentences"),
    [
        (
            ["Open the\nfile and", "save it. Then", "go."],
            ["Open the file and save it.", "Then go."],
        ),
        (["Ask Mr.", "Smith...", "...or me...", "No."], ["Ask Mr. Smith... ...or me...", "No."]),
        (["- Are you\n- Yes. - No"], ["Are you", "Yes.", "No"]),
        (["It is\n-5 today"], ["It is -5 today"]),
        (["I was\nJOHN: Stop", ">> Why\nAnn: So"], ["I was", "Stop", "Why", "Ann: So"]),
        (
            ["Wait [door\nslams]", "(sighs) a (big) cat"],
            ["Wait", "door slams", "sighs", "a (big) cat"],
        ),
        (
            ["♪ Row your boat\n♪ down the stream", "hello"],
            ["Row your boat", "down the stream", "hello"],
        ),
        ([r"{\an8}<i>We were</i>", "<i>young\nthen.</i>"], ["We were young then."]),
        (["Read <i>War\nand Peace</i> now"], ["Read <t0>War and Peace</t0> now"]),
        (["one", "one\ntwo", "two\nthree"], ["one", "one", "two", "two", "three"]),
        (["打开\n文件。好。", "---", "42"], ["打开文件。", "好。"]),
    ],
)
def test_a_sentence_is_one_segment(read, cues, sentences):
    document = read(srt(*cues))
    assert texts(document) == sentences
    assert rendered(document, sentences) == srt(*cues)


def test_a_long_pause_ends_a_sentence(read):
    assert texts(read(srt("so", "well").replace(":02,", ":09,"))) == ["so", "well"]


def test_subtitles_without_punctuation_are_cut_at_cues(read):
    cues = [f"and so we come to number {n}" for n in range(50)]
    sentences = texts(read(srt(*cues)))
    assert " ".join(sentences) == " ".join(cues)
    assert all(text.startswith("and") and len(text) <= MAX_SENTENCE_LENGTH for text in sentences)


@pytest.mark.parametrize(
    ("cues", "translation", "expected"),
    [
        (["aa bb\ncc dd", "ee ff"], "un de, tr qu ci si", ["un de,\ntr qu", "ci si"]),
        (["aaaa", "bbbb"], "打开文件，点击按钮。", ["打开文件，", "点击按钮。"]),
        (["<i>aa\nbb</i>", "cc\ndd"], "Oui", ["<i>Oui</i>", "Oui"]),
        (["aa <i>bb</i>", "cc dd"], "un <t0>de tr</t0> qu", ["un <i>de</i>", "<i>tr</i> qu"]),
        (["<i>aa", "bb</i>"], "<t0>un de</t0>", ["<i>un</i>", "<i>de</i>"]),
        (["aaaa\nbb"], "page 12", ["page 12"]),
        (["aa"], "a --> <b> & {\\an8}\n\n2 < 3", ["a → ‹b› & (＼an8) 2 < 3"]),
        (["aa"], " ", ["aa"]),
    ],
)
def test_a_translation_is_dealt_to_its_cues(read, cues, translation, expected):
    assert rendered(read(srt(*cues)), [translation]) == srt(*expected)


@pytest.mark.parametrize(
    "saved",
    [str, str.rstrip, lambda text: "\ufeff" + text.replace("\n", "\r\n")],
    ids=["plain", "unended", "windows"],
)
def test_webvtt_keeps_all_but_its_words(read, saved):
    document = read(saved(WEBVTT))
    assert texts(document) == ["Salt & pepper go on the table", "and sugar?"]
    assert rendered(document, texts(document)) == saved(WEBVTT)
    expected = (
        WEBVTT.replace("Salt &amp; pepper  go", "Sel &amp; poivre vont")
        .replace(">on <", ">sur <")
        .replace(">the<", ">la<")
        .replace("and sugar?", "&lt;b&gt; --&gt;")
    )
    assert rendered(document, ["Sel & poivre vont sur la table", "<b> -->"]) == saved(expected)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Just some text.\n", 1),
        (srt("a", "b").replace("02,000 -->", "02,000 ->"), 6),
        (srt("a") + "\n2\nNo times\n", 5),
        (WEBVTT + "\nNo times\n", 23),
    ],
)
def test_text_without_times_is_refused(read, text, line):
    with pytest.raises(api.UserError, match=f"film.srt, line {line}: a subtitle needs its times"):
        read(text)


CUES = ["So it", "goes\non.", "<i>and\nthen</i>", "- Yes\n- No", "[hum] we", r"{\an8}<b>up</b>"]
HOSTILE = ["-->", "--", ">", "<", "<i", "</i>", "&", "&lt;", "7", "\n\n", "{\\", "mot", "字字", " "]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.sampled_from(CUES), min_size=1, max_size=5), st.booleans(), st.data())
def test_no_translation_changes_the_cues_or_their_markup(read, cues, is_vtt, data):
    def frame(text):
        return re.findall(r"\d+\n[\d:,]+ --> [\d:,]+\n|</?[a-z][^<>]*>|\{\\|-->|\n\n", text)

    source = "WEBVTT\n\n" * is_vtt + srt(*cues)
    document = read(source)
    hostile = st.lists(st.sampled_from(HOSTILE), max_size=12).map("".join)
    result = rendered(document, [data.draw(hostile) for _ in document.segments()])
    assert frame(result) == frame(source)
    for block in result.split("\n\n")[is_vtt:]:
        assert html.unescape(re.sub("</?[ib]>", "", block.split("\n", 2)[2])).strip()


def test_a_model_translates_a_file(tmp_path):
    (tmp_path / "en.SRT").write_text(srt("red cat", "sees <i>dog</i>"))
    translator = api.Translator(ROOT / "tests/stored/model-1")
    assert translator.fill(tmp_path / "en.SRT", tmp_path / "fr.srt") == 1
    assert re.fullmatch(srt(".+", ".+"), (tmp_path / "fr.srt").read_text())
