"""The two sides of a pair must have the same numbers, placeholders, tags and addresses."""

import polars as pl
import pytest
from babel.numbers import format_decimal
from hypothesis import given
from hypothesis import strategies as st

from tamis.cleaning.shared_columns import with_shared_columns
from tamis.text.languages import Languages
from tamis.text.numbers.values import compare_numbers
from tamis.text.span_comparison import compare_spans
from tests.support.toy import toy_pairs


def shared_columns(src, tgt, language="fr"):
    """Return the shared columns of one pair whose source is English."""
    pairs = pl.DataFrame({"src": [src], "tgt": [tgt]})
    return with_shared_columns(pairs, Languages("en", language)).row(0, named=True)


def numbers_differ(src, tgt, language):
    """Say whether a pair's numbers differ as the rule finds it, with its short cuts."""
    found = shared_columns(src, tgt, language)
    return min(found["src_lone_numbers"], found["tgt_lone_numbers"]) > 0


@pytest.mark.parametrize(
    ("language", "src", "tgt"),
    [
        ("fa", "12 boats", "۱۲ قایق"),
        ("ar", "2.5 tons", "٢٫٥ طن"),
        ("hi", "300,000 people", "३,००,००० लोग"),
        ("hi", "700,000 people", "7 लाख लोग"),
        ("fr", "by 9 p.m.", "avant 21 h"),
        ("fr", "from 2.15 pm", "dès 14h15"),
        ("de", "at 6:00 pm or 6:45", "um 18 oder 18.45 Uhr"),
        ("fr", "music of the 1980s", "la musique des années 80"),
        ("fr", "in the 1700s", "au 18e siècle"),
        ("fr", "in 2004-05", "en 2004-2005"),
        ("de", "on 11/23/2019", "am 23.11.19"),
        ("de", "on June 9 at noon", "am 9.6. um zwölf"),
        ("fr", "a 30-mile ride", "un trajet de 48 km"),
        ("fr", "bake at 350°F", "cuire à 180 °C"),
        ("de", "he weighs 200 pounds", "er wiegt 91 Kilo"),
        ("fr", "80 million pounds of fish", "36 millions de kg de poisson"),
        ("zh", "1.2 billion users", "12亿用户"),
        ("zh", "130 million tons", "1亿3000万吨"),
        ("ja", "40 million yen", "4千万円"),
        ("ko", "25,000 won", "2만 5천 원"),
        ("es", "3 billion", "3.000 millones"),
        ("ru", "to 7 million people", "7 миллионам человек"),
        ("sw", "8 million", "milioni 8"),
        ("fr", "$20m", "20 millions de dollars"),
        ("fr", "2 to 4 million", "de 2 000 000 à 4 000 000"),
        ("fr", "6.5 million", "6, 5 millions"),
        ("fr", "take .5 ml", "prendre 0,5 ml"),
        ("fr", "In 1999, two teams won", "En 1999, 2 équipes ont gagné"),
        ("fr", "pages 4, 9, 12", "pages 12, 4 et 9"),
        ("ko", "Only for model 2", "모델 2만 해당"),
        ("tr", "From 20 to 99.5%", "%20 ile %99,5 arası"),
        ("qaa", "9 million", "9 zorg"),
        ("hi", "7 million trees", "7 मिलियन पेड़"),
        ("ja", "$215,000", "21万5,000ドル"),
        ("fi", "in the 16th century", "1500-luvulla"),
        ("fi", "until 3 May", "3.5. asti"),
        ("ja", "at 7.30pm", "午後7時半に"),
        ("ja", "On 2 March, aged forty", "3月2日、40歳で"),
        ("he", "20 miles away", "32 ק״מ משם"),
        ("fr", "It costs $50", "Cela coûte 46 €"),
        ("fr", "It costs £50", "Cela coûte 50 livres"),
        ("es-MX", "It costs $50", "Cuesta 50 pesos"),
        ("ja", "It costs ¥800", "800円です"),
        ("de", "It is 20 degrees", "Es sind 20 Grad"),
        ("es", "a 30-yard pass", "un pase de 30 metros"),
    ],
)
def test_one_value_written_in_two_ways_agrees(language, src, tgt):
    assert not numbers_differ(src, tgt, language)


@pytest.mark.parametrize(
    ("language", "src", "tgt"),
    [
        ("fr", "70 euros for the family", "70 000 euros pour la famille"),
        ("fr", "0.2 g", "2 g"),
        ("fr", "In 1999, 12 teams", "En 1999, 21 équipes"),
        ("fr", "7 of 7", "7 sur 8"),
        ("fr", "version 2.5", "version 5.2"),
        ("fa", "12 boats", "۲۱ قایق"),
        ("fr", "by 9 p.m.", "avant 22 h"),
        ("fr", "9 boats", "21 bateaux"),
        ("fr", "30 miles", "480 km"),
        ("fr", "4 million euros", "4 milliards d'euros"),
        ("fr", "4 million euros", "4 euros"),
        ("zh", "1.2 billion users", "1.2亿用户"),
        ("fr", "It costs $60", "Cela coûte 60 €"),
        ("es", "£3 million", "3 millones de euros"),
        ("de", "USD 60", "60 EUR"),
        ("de", "$7m", "7 Mio. Euro"),
        ("cs", "It costs $60", "Stojí to 60 Kč"),
        ("ru", "It costs $60", "Это стоит 60 рублей"),
        ("ja", "It costs $8", "8円です"),
        ("ja", "It costs €8", "8ドルです"),
        ("fr", "a ride of 40 miles", "un trajet de 40 kilomètres"),
        ("de", "3 ounces of salt", "3 Gramm Salz"),
    ],
)
def test_another_value_or_unit_differs(language, src, tgt):
    assert numbers_differ(src, tgt, language)


@given(
    st.decimals(1, 10**9, places=2),
    st.sampled_from(["fr", "de", "de_CH", "hi", "ru", "ar_EG", "fa"]),
)
def test_a_number_is_the_same_in_every_locale_and_no_other_is(value, locale):
    src, language = f"It is {format_decimal(value, locale='en')}.", locale.replace("_", "-")
    same, other = (
        format_decimal(n, locale=locale, numbering_system="default") for n in (value, 10 * value)
    )
    assert not numbers_differ(src, same, language)
    assert numbers_differ(src, other, language)


TRICKY_TEXT = st.text("0123456789٣.,: -'万milonk%{}<>/&;$@sdw", max_size=30)


@given(TRICKY_TEXT, TRICKY_TEXT)
def test_any_text_can_be_compared_and_agrees_with_itself(text, other):
    languages = Languages("en", "en-GB")
    assert compare_numbers(text, text, languages)[:2] == (0, 0)
    assert compare_spans(text, text) == (0, 0, 0)
    assert min(*compare_numbers(text, other, languages), *compare_spans(text, other)) >= 0


@pytest.mark.parametrize(
    ("src", "tgt", "lone"),
    [
        ("Move %s to %s", "Déplacer %s", "placeholders"),
        ("%d rows", "%s lignes", "placeholders"),
        ("%s has %5.1f", "%2$.2f pour %1$s", None),
        ("%(user)r left", "%(utilisateur)r est parti", "placeholders"),
        ("{0!r} and {a.b:>4}", "{a.b} et {0!r}", None),
        ("Hi {{ name }}", "Salut {{name}}", None),
        ("Hi ${name}", "Salut ${nom}", "placeholders"),
        ("Hi { $name }", "Salut { $nom }", "placeholders"),
        ("Hi { -app } @@who@@", "Salut {-app} @@qui@@", "placeholders"),
        ("The :field is $t(empty)", "Le :champ est $t(empty)", "placeholders"),
        ("Run `make all` on 2029-01-02", "Lancez « make all » le 2 janvier 2029", None),
        ("Press Ctrl+Shift+A in max_size", "Pressez Ctrl+Maj+A dans taille_max", None),
        ("Page %1 of %2", "Page %1", "placeholders"),
        ("%n file(s)", "Des fichiers", "placeholders"),
        ("%@ sent %lld photos", "%2$lld photos de %1$@", None),
        ("%@ sent photos", "Des photos", "placeholders"),
        ("Wait %ds", "Attendre %d s", None),
        ("Up 5% in a day, 100%%", "5 %de plus, 5%d'un coup, 100 %%", None),
        ("Set to {n}% or 0%", "{n}%-ra vagy 0%-nak", None),
        ("10-30% or {n}%", "%10-30 veya %{n}", None),
        ("Sent %b %-d at %I:%M %p", "Envoyé le %d %B à %H h %M", None),
        ("Copied %d files today at %H:%M", "Copié à %H:%M", "placeholders"),
        ("Cannot open: %m (%d left)", "Ouverture impossible : %m", "placeholders"),
        ("Sent at %H:%M", "Envoyé", "placeholders"),
        ("%s at %H:%M by {name}", "%s à %H:%M", "placeholders"),
        ("Up by 15%", "%15 arttı", None),
        (
            "{n, plural, one {# day} other {# days}}",
            "{n, plural, one {# a} few {# b} other {# c}}",
            None,
        ),
        (
            "{g, select, male {He} other {They}} won",
            "{g, select, male {Il} other {On}} a gagné",
            None,
        ),
        (
            "{n, plural, one {# day} other {# days}}",
            "{n, plural, un {# a} autre {# b}}",
            "placeholders",
        ),
        ("{n, plural, other {{who} left}}", "{n, plural, other {{qui} part}}", "placeholders"),
        ("Due {d, date, short}", "Pour le {d,date,long}", None),
        ("Start &app; now", "Lancer maintenant", "placeholders"),
        ("A <b>bold</b> <br>line", "Une <br/>ligne <B>grasse</B>", None),
        ("A <b>bold</b> line", "Une ligne <i>grasse</i>", "tag_share"),
        ("A <b>bold</b> line", "Une ligne </b>grasse<b>", "tag_share"),
        ("<0>Sign in</0>", "Connexion", "tag_share"),
        ('<img alt="A cat">', '<img alt="Un chat">', None),
        ("Type <name> or <Enter>", "Tapez <nom> ou <Entrée>", None),
        ("See https://example.org/a.", "Voir « https://example.org/a/ »", None),
        ("See www.example.org/a now", "请看www.example.org/a的内容", None),
        ("See https://example.org/a", "Voir https://example.org/b", "addresses"),
        (
            '<a href="https://example.org">Go</a>',
            '<a href="https://example.net">Va</a>',
            "addresses",
        ),
        ("Ask bo@example.org", "Demandez-nous", "addresses"),
    ],
)
def test_a_span_that_only_one_side_has_is_found(src, tgt, lone):
    found = shared_columns(src, tgt)
    kinds = [kind for kind in ("placeholders", "addresses", "tag_share") if found[f"lone_{kind}"]]
    assert kinds == ([lone] if lone else [])


def numbered_pairs(count):
    """Return toy pairs that have the same number on both sides."""
    numbers = [2 + n % 20 for n in range(count)]
    pairs = zip(toy_pairs(count), numbers, strict=True)
    return [(f"{src} {n} times", f"{tgt} {n} fois") for (src, tgt), n in pairs]


def test_the_corpus_shows_which_numbers_cannot_be_compared(cleaning):
    """This language counts the hours from dawn."""
    words = toy_pairs(6, seed=3)
    hours = [(f"{s} at {n + 7} sharp", f"{t} saa {n + 1}") for n, (s, t) in enumerate(words)]
    wrong = [("red horse 5 times", "rouge cheval 8 fois"), ("cat at $5", "chat saa 5 €")]
    reasons = cleaning.score([*numbered_pairs(100), *hours, *wrong]).reasons()
    assert [row for row, reason in enumerate(reasons) if reason == "numbers"] == [106, 107]


def test_a_corpus_whose_numbers_are_mostly_wrong_teaches_no_tolerance(cleaning):
    pairs = numbered_pairs(100)
    pairs[20:] = [(src.replace(" times", "0 boats"), tgt) for src, tgt in pairs[20:]]
    assert cleaning.score(pairs).reasons().count("numbers") == 80


@pytest.mark.parametrize(("known", "reason"), [(0, None), (60, "numbers")])
def test_a_lost_multiplier_counts_once_the_corpus_shows_that_all_are_known(cleaning, known, reason):
    pairs = [(f"4 million {s}", f"4 millions {t}") for s, t in toy_pairs(known)]
    pairs.append(("About 9 million voters", "Environ 9 électeurs"))
    assert cleaning.score(pairs).reasons()[-1] == reason


def test_an_idiom_of_the_corpus_is_no_repetition(cleaning):
    usual = [(f"{s} slowly", f"{t} peu à peu") for s, t in toy_pairs(3)]
    pairs = [
        ("cat learns slowly", "chat apprend à peu à peu"),
        ("cat likes it", "chat le veut le veut"),
    ]
    assert cleaning.score(usual + pairs).reasons()[3:] == [None, "repetition"]
    assert cleaning.score(pairs).reasons() == ["repetition"] * 2
