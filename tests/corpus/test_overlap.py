"""One check finds all text that gives a held-out line away."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tamis.corpus.overlap import HeldOutLines, is_seen, key_hashes
from tamis.text.characters import containment

HELD_OUT = [
    "The night train leaves from the old station.",
    "My uncle repairs wooden boats. His daughter sells them in town.",
    "Gate 4 opens at 9:30.",
    "Owls hunt.",
    "Thank you.",
    "Большое спасибо.",
    "夜の列車は古い駅から出発します。",
]
WHOLE_SENTENCES = [
    "12. The night train leaves from the old station.",
    "(b) Owls hunt.",
    "3.1 Owls hunt",
    '<p class="a">Owls <b>hunt</b>.</p>',
    "The night train leaves from the old station. Nobody is on it.",
    "Owls hunt. Mice hide.",
    "My uncle repairs wooden boats.",
    "It was late. His daughter sells them in town.",
    "[i]Owls hunt.[/i]",
    "Article 7: The night train leaves from the old station",
    "<p>Nothing else is new</p><p>My uncle repairs wooden boats</p>",
    "gate 17 opens at 10",
    "雨です。夜の列車は古い駅から出発します。",
]
INSIDE_A_SENTENCE = [
    "He said “the night train leaves from the old station” and went home",
    "Timetable The night train leaves from the old station",
    "leaves from the old station.",
]
OTHERS = [
    "Thank you. We will now hear the report of the committee on fisheries.",
    "The night train leaves from the new station.",
    "Теперь мы заслушаем доклад комитета по рыболовству. Большое спасибо.",
    "Gate 4 shuts at 9:30.",
    "Owls hunt mice.",
    "from the old",
    "",
]


@pytest.mark.parametrize("text", WHOLE_SENTENCES + INSIDE_A_SENTENCE + OTHERS)
def test_a_held_out_line_is_found_in_any_disguise(text):
    found = HeldOutLines(pl.Series(HELD_OUT)).overlap(pl.Series(["Filler", text]))
    assert found.tolist() == [False, text not in OTHERS]


@pytest.mark.parametrize("text", WHOLE_SENTENCES + OTHERS)
def test_a_models_hashes_tell_of_the_same_sentences(text):
    hashes = np.sort(key_hashes(pl.DataFrame({"src": [text], "tgt": ["Rien"]})))
    held_out = pl.DataFrame({"src": HELD_OUT}).with_columns(tgt=pl.lit("Tout"))
    assert is_seen(held_out, hashes).sum() == (text not in OTHERS)


def test_a_phrase_that_many_lines_have_is_a_stock_phrase():
    phrase = "Please contact your administrator."
    held_out = HeldOutLines(pl.Series([phrase, f"The disk in the basement is full. {phrase}"]))
    having = [
        f"The {name} has failed. {phrase}" for name in ("fan", "pump", "lamp", "door", "bell")
    ]
    leaks = [f"1. {phrase}", "The disk in the basement is full. Empty it."]
    assert held_out.overlap(pl.Series(having + leaks)).tolist() == [False] * 5 + [True] * 2
    assert held_out.overlap(pl.Series(having[:1])).all()


TEXTS = st.lists(st.text("abé", max_size=9), max_size=12)


@given(TEXTS, TEXTS, st.integers(1, 4), st.sampled_from([1.5, 100]))
def test_containment_is_that_of_python(needles, haystacks, shortest, ratio):
    def has(haystack, needle):
        size = len(needle.encode())
        return needle in haystack and size >= shortest and len(haystack.encode()) <= ratio * size

    columns = (pl.Series(texts, dtype=pl.String) for texts in (needles, haystacks))
    inside, having = containment(*columns, shortest, ratio)
    assert inside.tolist() == [sum(has(h, n) for h in haystacks) for n in needles]
    assert having.tolist() == [any(has(h, n) for n in needles) for h in haystacks]
