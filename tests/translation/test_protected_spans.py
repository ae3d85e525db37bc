"""A translation keeps its source's spans, numbers and terms, whatever its model writes."""

from collections import Counter
from dataclasses import replace
from datetime import date
from string import printable

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis import api
from tamis.decoding.settings import GREEDY
from tamis.evaluation.metric import Outputs, count_lines, scores_of
from tamis.evaluation.metrics.intact import INTACT
from tamis.models.translator import Translator
from tamis.text.sentences import cut_to_fit, sentences_of
from tamis.text.span_comparison import compare_spans
from tamis.text.spans import find_spans
from tamis.tokens.tokenizer import CLOSING_TAGS, OPENING_TAGS, VALUES
from tamis.translation.function_model import FunctionModel
from tamis.translation.inference.glossary import Glossary
from tamis.translation.inference.lost_signs import has_lost_signs
from tamis.translation.inference.stand_ins import prepared_pair
from tamis.translation.inference.translator import translate_lines
from tamis.translation.model import Request
from tamis.translation.native.folder import load_model, save_model
from tamis.translation.native.model import NativeModel
from tests.support.toy import CPU, ROOT, toy_sentences

# This model copies toy sentences. Its tokenizer has no stand-ins.
OLD = ROOT / "tests/stored/model-1"
SPANS = [
    "%s", "%d", "%(name)s", "%1$s", "{0}", "{name}", "%1", "<br/>", "https://example.org/a?b=1",
    "me@example.org",
]  # fmt: skip
CODES = [
    "192.168.0.1",
    "/usr/share/doc",
    "v1.2.3",
    "4077719205",
    "L2",
    "❌",
    "👩\u200d💻",
    "--force",
]
WORDS = ["red", "cat", "sees", "dog.", "Été", "猫", "7", ",", "(", "50%", "a&b", "<", '"']
EMPTY = OPENING_TAGS[0] + CLOSING_TAGS[0]
# These are sources with spans and nested tags, and outputs that no sound model would write.
PHRASES = st.recursive(
    st.sampled_from(SPANS + CODES + WORDS),
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map(" ".join)
        | st.builds("<b>{}</b>".format, inner)
        | st.builds('<a href="x">{}</a>'.format, inner)
    ),
    max_leaves=10,
)
JUNK = st.lists(
    st.sampled_from(
        [
            *SPANS,
            *WORDS,
            *VALUES,
            *OPENING_TAGS,
            *CLOSING_TAGS,
            *"%{}<>@ \ufffd",
            "</b>",
            "s",
            "www.",
        ]
    ),
    max_size=12,
).map("".join)


def spans_of(text):
    return Counter(span.text for span in find_spans(text))


def assert_kept(source, text):
    """Check that the text has the source's spans in a valid order, and no leftover stand-in."""
    assert spans_of(text) == spans_of(source)
    assert not any(compare_spans(source, text))
    assert all(text.count(code) >= source.count(code) for code in CODES)
    assert [s.text for s in find_spans(text) if s.text in ("%s", "%d")] == [
        s.text for s in find_spans(source) if s.text in ("%s", "%d")
    ]
    assert not set(text) & {"\ufffd", *VALUES, *OPENING_TAGS, *CLOSING_TAGS}


@pytest.fixture(scope="module")
def models(copy_model):
    """Return an untrained model that is shown stand-ins, and a trained one that is not."""
    torch.manual_seed(0)
    network = Translator(copy_model.config.shape, copy_model.config.vocab_size).eval()
    config = replace(copy_model.config, stand_ins=["tags", "values"])
    untrained = replace(copy_model, network=network, config=config)
    return [NativeModel(model) for model in (untrained, load_model(OLD, CPU))]


@given(source=PHRASES)
def test_an_untrained_model_and_an_old_one_keep_every_span(models, source):
    for model in models:
        assert_kept(source, translate_lines(model, [Request(source, GREEDY)])[0].text)


@settings(max_examples=400)
@given(source=PHRASES, output=JUNK, which=st.integers(0, 1))
def test_spans_are_kept_whatever_a_model_writes(models, source, output, which):
    facts, vocabulary = models[which].facts, models[which].vocabulary
    model = FunctionModel(lambda sentences: [output] * len(sentences), facts, vocabulary)
    [found] = translate_lines(model, [Request(source, GREEDY)])
    assert_kept(source, found.text)


SIGNS = st.text("@#$%^|\\§=+", min_size=1, max_size=3)
MADE_UP = st.builds(
    "{}{}{}".format, SIGNS, st.sampled_from(["who", "WHO", "a.b", "x_1"]), SIGNS
) | st.builds("{{{}{}}}".format, SIGNS, st.sampled_from([" who ", "a, b"]))
DATES = st.builds(
    lambda day, layout: day.strftime(layout),
    st.dates(date(1900, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y"]),
)
PHONE = r"(\+\d\d |\(0\d\d\) |\d{3}-)\d{3}[ -]\d{4}"
PHONES = st.from_regex(PHONE, fullmatch=True, alphabet=printable)


def translations_by(models, source):
    return [translate_lines(model, [Request(source, GREEDY)])[0] for model in models]


@given(spans=st.lists(MADE_UP | DATES | PHONES, min_size=1, max_size=3))
def test_made_up_placeholders_dates_and_phone_numbers_come_back_whole(models, spans):
    for translation in translations_by(models, f"red {' cat '.join(spans)} dog."):
        assert all(span in translation.text for span in spans)
        assert "signs" not in translation.warnings


@given(hour=st.integers(1, 11), minute=st.integers(0, 59), cents=st.integers(100, 999_999))
def test_a_time_and_an_amount_come_back_in_the_targets_way(models, hour, minute, cents):
    source = f"cat at {hour}:{minute:02} p.m. sees -€{cents / 100:,.2f} dog"
    amount = f"-{cents / 100:,.2f}\xa0€".replace(",", "\u202f").replace(".", ",")
    for translation in translations_by(models, source):
        assert f"{hour + 12}:{minute:02}" in translation.text
        assert amount in translation.text


def with_output(copy_model, source, *outputs, glossary=()):
    """Return the translation of a source if the model writes these outputs for its sentences."""
    config = replace(copy_model.config, stand_ins=["tags", "values"], max_source_tokens=200)
    model = FunctionModel(lambda _: outputs, config.facts, copy_model.tokenizer)
    return translate_lines(model, [Request(source, GREEDY, glossary=Glossary(glossary))])[0]


def test_named_placeholders_move_and_unnamed_ones_do_not(copy_model):
    output = f"{VALUES[1]} de {VALUES[0]}"
    assert with_output(copy_model, "{a} has {b}", output).text == "{b} de {a}"
    assert with_output(copy_model, "%s has %d", output).text == "%s de %d"


@pytest.mark.parametrize(
    ("source", "output", "expected", "warnings"),
    [
        ("It has 1,250.5 parts", "Il a 1 250,5 parties", "Il a 1 250,5 parties", ()),
        ("It has 2 parts", "Il a deux parties", "Il a deux parties", ()),
        ("It has 37 parts", "Il a 73 parties", "Il a 37 parties", ("placement",)),
        ("It has 3.75 parts", "Il a 3,7 parties", "Il a 3,75 parties", ("placement",)),
        ("It has 1,250 parts", "Il a 1,250 parties", "Il a 1\u202f250 parties", ("placement",)),
        ("For a 2.5 kg, 30 euros", "31 euros à 2,6 kg", "30\xa0€ à 2,5 kg", ("placement",)),
        ("Use Python 3.10", "Prenez Python 3", "Prenez Python 3.10", ("placement",)),
        ("It is -5 here", "Il fait 5 ici", "Il fait -5 ici", ("placement",)),
        ("It costs $25", "Il coûte 25 dollars", "Il coûte 25 dollars", ()),
        ("It costs $25", "Il coûte 25 euros", "Il coûte 25\xa0$", ("placement",)),
        ("It costs £3 million", "Il coûte 3", "Il coûte 3 millions\xa0£", ("placement",)),
        ("Go 30 miles", "Faites 48 km", "Faites 48 km", ()),
        ("Go 30 miles", "Faites 30 km", "Faites 30\xa0miles", ("placement",)),
        ("It has 8 GB", "Il a 8 Go", "Il a 8 Go", ()),
        ("It has 8 GB", "Il a 8 ici", "Il a 8 GB ici", ("placement",)),
        ("Only 3 in 10", "Seulement 3 sur 10", "Seulement 3 sur 10", ()),
        ("Just 20 thousand", "Juste 20 mille", "Juste 20 mille", ()),
        ("Come at 6:45 p.m.", "Venez à 18 h 45.", "Venez à 18 h 45.", ()),
        ("Come at 6 pm", "Venez à 6 heures du soir", "Venez à 6 heures du soir", ()),
        ("Come at 6:45 pm", "Venez à 6:45", "Venez à 18:45", ("placement",)),
        ("Come at 14:30", "Venez à 30:14", "Venez à 14:30", ("placement",)),
        ("Take 2 pills", "Prenez 2 à 20 pilules", "Prenez 2 à 20 pilules", ("number",)),
        ("Ten percent left.", "Il reste 10 %.", "Il reste 10 %.", ()),
        ("It has parts", "\ufffd", "It has parts", ("untranslated",)),
    ],
)
def test_numbers_keep_their_value(copy_model, source, output, expected, warnings):
    found = with_output(copy_model, source, output)
    assert (found.text, found.warnings) == (expected, warnings)


@pytest.mark.parametrize(
    ("source", "translation", "is_lost"),
    [
        ("a ≥ b", "a b", True),
        ("{a} [b]", "{a} b", True),
        ("room 1204", "salle 124", True),
        ("type A5", "type A", True),
        ("use $HOME", "utilisez HOME", True),
        ("2 cats & $5 or 50%", "deux chats et 5 dollars ou 50 pour cent", False),
        ("3,000,000 or 125", "3 millions ou ۱۲۵", False),
    ],
)
def test_the_last_check_finds_lost_signs_and_digits(source, translation, is_lost):
    assert has_lost_signs(source, translation) == is_lost


@pytest.mark.parametrize(
    ("source", "outputs", "expected"),
    [
        ("## 1. Big cat", ["Gros chat"], "## 1. Gros chat"),
        ("- [x] cat >>", ["chat"], "- [x] chat >>"),
        ("1.2.29\tcat\t\tdog", ["chat", "chien"], "1.2.29\tchat\t\tchien"),
        ("Big &cat", ["Gros chat"], "Gros &chat"),
        ("cat sees Жора", [f"{VALUES[0]} voit chat"], "Жора voit chat"),
        (
            "<b>cat</b> sees dog",
            [f"chat {EMPTY} voit chien"],
            "<b>chat</b> voit chien",
        ),
    ],
)
def test_what_is_not_prose_stays_in_its_place(copy_model, source, outputs, expected):
    assert with_output(copy_model, source, *outputs).text == expected


def test_the_model_is_shown_only_plainly_written_prose(copy_model):
    shown = []

    def reverse(sentences):
        shown.extend(sentences)
        return [" ".join(reversed(sentence.split())) for sentence in sentences]

    model = FunctionModel(
        reverse, replace(copy_model.config.facts, max_source_tokens=50), copy_model.tokenizer
    )
    [found] = translate_lines(model, [Request("> re&d\xa0CAT **sees [small](#a)** ZQX", GREEDY)])
    assert shown == ["red cat sees small ZQX"]
    assert found.text == "> ZQX **[small](#a) sees** CAT re&d"


def test_a_model_that_copies_attends_to_the_word_that_it_writes(copy_model):
    model = NativeModel(copy_model)
    source = "red cat sees small dog"
    [attention] = model.attend([Request(source, GREEDY)], [source])
    for word in source.split():
        start = source.index(word)
        assert start <= attention[start : start + len(word)].sum(0).argmax() < start + len(word)


def test_a_term_takes_the_place_of_the_models_own_word(copy_model):
    model = NativeModel(copy_model)
    search = replace(GREEDY, beam=4)
    for term in ("horse", "tall bird"):
        request = Request("red cat sees small dog", search, glossary=Glossary([("cat", term)]))
        [found] = translate_lines(model, [request])
        assert found.text.count(term) == 1
        assert {"sees", "dog"} <= set(found.text.split())
        assert "cat" not in found.text.split()


def test_quotes_in_a_term_match_in_any_style(copy_model):
    glossary = [("cat's eye", "œil d’or")]
    found = with_output(copy_model, "a cat’s eye", "un œil d'or", glossary=glossary)
    assert (found.text, found.warnings) == ("un œil d'or", ())
    assert "œil d’or" in with_output(copy_model, "a cat’s eye", "un", glossary=glossary).text


def test_a_label_is_learned_without_its_accelerator():
    assert prepared_pair("&Big\xa0cat", "Gros &chat", None) == ("Big cat", "Gros chat")
    assert prepared_pair("_Cat", "猫(_C)", None) == ("Cat", "猫")


def test_a_term_may_have_a_code_or_a_number(copy_model):
    glossary = [("H2O", "eau"), ("Windows 10", "Windows 10")]
    found = with_output(
        copy_model, "No H2O in Windows 10", "Pas de eau dans Windows 10", glossary=glossary
    )
    assert found.text == "Pas de eau dans Windows 10"


def test_the_frame_of_an_icu_message_stays(copy_model):
    source = "{n, plural, one {a cat} other {# cats}}"
    found = with_output(copy_model, source, "un chat", f"{VALUES[0]} chats")
    assert found.text == "{n, plural, one {un chat} other {# chats}}"


def test_a_pair_is_learned_with_the_same_stand_ins_on_both_sides():
    pair = prepared_pair("{a} <b>has</b> {b} %s", "{b} <b>de</b> {a}\xad", None)
    tagged = OPENING_TAGS[0] + "{}" + CLOSING_TAGS[0]
    assert pair == (
        f"{VALUES[0]} {tagged.format('has')} {VALUES[1]} %s",
        f"{VALUES[1]} {tagged.format('de')} {VALUES[0]}",
    )


def test_how_a_line_is_written_does_not_change_its_translation():
    lines = [
        "RED CAT SEES SMALL DOG",
        "red c\xadat se\u200bes small dog",
        "\t red cat sees small dog  ",
    ]
    found = api.Translator(OLD).translate(lines)
    assert [text.upper() for text in found[:2]] == [lines[0]] * 2
    assert (found[0].isupper(), found[1:]) == (True, [lines[2].strip(), lines[2]])


@pytest.mark.parametrize(
    "sentences",
    [
        ["The door is open. ", "The light is off."],
        ["Dr. Smith met J. Doe, e.g. at 5 p.m. in the U.S. office. ", "Why? ", "Nobody knows."],
        ["1. Open the file."],
        ["I like plan B. ", "He likes J. Smith."],
        ["门开着。", "灯关了。"],
    ],
)
def test_a_line_is_split_at_its_sentences(sentences):
    assert list(sentences_of("".join(sentences), "en", "He".__eq__)) == sentences


@given(line=st.text('cat Dog.!?,"。，猫\xa0', max_size=200), limit=st.integers(2, 30))
def test_parts_fit_and_lose_no_character(line, limit):
    parts = [p for s in sentences_of(line, "en") for p in cut_to_fit(s, lambda t: len(t) <= limit)]
    assert "".join(parts) == line
    assert all(len(part.strip()) <= limit for part in parts)


def test_a_glossary_is_a_table_or_a_mapping(tmp_path):
    (tmp_path / "terms.csv").write_text("FR;EN\r\nbird;Cat\r\n\r\nhorse;small dog\r\n")
    for glossary in (tmp_path / "terms.csv", {"cat": "bird", "small dog": "horse"}):
        words = api.Translator(OLD, glossary=glossary).translate("red cat sees small dog").split()
        assert {"bird", "horse", "sees"} <= set(words)


def test_a_sample_depends_on_its_seed_and_not_on_its_batch():
    translator, lines = api.Translator(OLD), [f"{s} xq zw" for s in toy_sentences(20)]

    def sampled(lines, seed):
        return [each.text for each in translator.details(lines, sample=True, seed=seed)]

    assert sampled(lines, 1)[:5] == sampled(lines[:5], 1)
    assert sampled(lines, 1) != sampled(lines, 2)
    with pytest.raises(api.UserError, match="for sampling"):
        translator.translate(lines, seed=1)


def test_an_ensemble_needs_one_tokenizer(copy_model, tmp_path):
    save_model(copy_model, tmp_path)
    with pytest.raises(api.UserError, match="another tokenizer"):
        api.Translator([OLD, tmp_path])


def test_intact_is_the_share_of_the_lines_that_have_something_to_keep():
    pairs = [
        ("%s of <b>3</b>", "%s de <b>trois</b>"),
        ("{a} 50", "{b} 5"),
        ("<b><i>x</i></b>", "<b><i>x</b></i>"),
        ("plain", "simple"),
        ("plain", "simple %s"),
    ]
    sources, outputs = zip(*pairs, strict=True)
    scores = scores_of(count_lines(Outputs(sources, outputs, outputs, "fr"), INTACT))
    assert scores == {
        "intact": {"placeholders": 0.3333, "tags": 0.5, "addresses": 1, "numbers": 0.5}
    }
