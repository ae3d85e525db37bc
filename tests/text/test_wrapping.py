"""A translation is cut into parts like those of its wrapped source."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tamis.text.wrapping import needs_space, split_like

HALVES = ["Open the old file and", "click on the button."]


@pytest.mark.parametrize(
    "parts",
    [
        ["Ouvrez le fichier et", "cliquez sur le bouton."],
        ["Ouvrez le fichier,", "et puis cliquez dessus."],
        ["Vous ouvrez le tout ?", "Cliquez sur le bouton."],
        ['Ouvrez <a href="x" title="a b c d">le fichier</a>', "et cliquez ici."],
        ["Voici {{ long nom de fichier }}", "qui est ici."],
    ],
)
def test_a_cut_is_near_the_middle_and_prefers_punctuation(parts):
    assert split_like(" ".join(parts), HALVES) == parts


@pytest.mark.parametrize(
    "parts",
    [
        ["打开旧文件，", "然后点击这个按钮。"],
        ["<b>打开文件</b>", "<i>点击按钮</i>"],
        ["はい。", "ね。"],
    ],
)
def test_a_script_without_spaces_is_cut_between_letters(parts):
    assert split_like("".join(parts), HALVES) == parts
    assert not needs_space("文件，", "然后")
    assert needs_space("file", "文件")


def test_too_few_words_leave_the_last_parts_empty():
    assert split_like("Oui !", HALVES) == ["Oui !", ""]
    assert split_like("<b> a b </b>", ["x"] * 3) == ["<b> a", "b </b>", ""]
    assert split_like("", HALVES) == ["", ""]


WORDS = st.lists(st.sampled_from(["a", "word", "end.", "{x y}", "<br />", "é" * 30]), min_size=1)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(WORDS, st.lists(WORDS.map(" ".join), min_size=1, max_size=6))
def test_every_word_comes_back_whole_and_in_order(words, source_parts):
    parts = split_like(" ".join(words), source_parts)
    assert len(parts) == len(source_parts)
    assert " ".join(parts).strip() == " ".join(words)
    assert sum(map(bool, parts)) == min(len(words), len(parts))
    assert not any(part.endswith(("{x", "<br")) for part in parts)
    assert split_like(" ".join(source_parts), source_parts) == source_parts
