"""Running text is read, split, tokenized and sampled without loss or leak."""

import gzip
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tamis.decoding.sampling import candidates
from tamis.decoding.settings import SamplingSettings
from tamis.errors import UserError
from tamis.lm.arpa import arpa_words
from tamis.lm.fitting import fit_text_tokenizer, word_frequencies
from tamis.lm.likelihood import TextScores
from tamis.lm.model import LanguageModel, generate
from tamis.lm.predictors import NGramPredictor
from tamis.lm.settings import FittingSettings, HubText, NGramSettings, TextFiles
from tamis.lm.splits import overlaps, settle_text_splits
from tamis.lm.stages.ngram import fit_ngram
from tamis.lm.texts import read_text_source
from tamis.lm.tokenizer import in_parts
from tests.support.toy import PARAMS, natural_pairs

LINES = [source for source, _ in natural_pairs(600)]
TEXT = "\n".join(LINES) + "\n"
FITTING = PARAMS.get("lm.tokenizer", FittingSettings)
PIECES, CHARACTERS = (fit_text_tokenizer([TEXT], merges, FITTING, 1) for merges in (100, 0))
UNSPACED = [fit_text_tokenizer([TEXT.replace(" ", "一")], n, FITTING, 1) for n in (100, 0)]
PLAIN = SamplingSettings(temperature=1.0, top_k=None, top_p=1.0, max_tokens=50)


def read(folder, content, name="text.txt", encoding="UTF-8"):
    """Write these bytes to a file, and return the documents that are read from it."""
    (folder / name).write_bytes(content)
    return read_text_source(TextFiles(name, "", None, encoding), folder)["train"]


def test_a_text_is_the_same_however_it_was_saved(tmp_path):
    text = f"été\n{TEXT}"
    assert read(tmp_path, ("\ufeff" + text.replace("\n", "\r\n")).encode()) == [text]
    assert read(tmp_path, text.replace("é", "e\u0301").encode()) == [text]
    assert read(tmp_path, text.replace("\n", "\r").encode()) == [text]
    assert read(tmp_path, gzip.compress(text.encode()), "text.txt.gz") == [text]
    assert read(tmp_path, text.encode("utf-16"), encoding="utf-16") == [text]
    assert len(read(tmp_path, b"word " * 500_000)[0]) == 2_500_000


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"a\r\n\xe9t\xe9", "line 2: byte 0xE9"),
        ("a b".encode("utf-16-le"), "byte 0x00"),
        (b" \n", "is empty"),
    ],
)
def test_what_is_no_text_is_refused_with_its_place(tmp_path, content, complaint):
    with pytest.raises(UserError, match=complaint):
        read(tmp_path, content)


def test_a_data_set_is_read_row_by_row(tmp_path):
    (tmp_path / "set").mkdir()
    card = "---\nconfigs:\n- config_name: raw\n  data_files:\n"
    for split in ("train", "validation", "test"):
        pl.DataFrame({"text": ["", f" = {split} = \n"]}).write_parquet(
            tmp_path / f"set/{split}.parquet"
        )
        card += f"  - split: {split}\n    path: {split}.parquet\n"
    (tmp_path / "set/README.md").write_text(f"{card}---\n")
    splits = read_text_source(HubText("set", "raw", "main"), tmp_path)
    assert splits["valid"] == ["\n = validation = \n"]


@pytest.mark.parametrize(
    "text",
    [
        [TEXT + TEXT[len(TEXT) // 2 :].upper()],
        [" ".join(LINES[200:] + LINES)],
        ["\n".join(LINES[start : start + 30]) for start in range(0, 580, 10)],
        ["\n".join(LINES + LINES[::-1])],
    ],
    ids=["lines", "one line", "documents", "repeated lines"],
)
def test_splits_that_we_make_do_not_leak(text):
    splits = settle_text_splits({"train": text}, share=0.05, seed=1)
    nothing = {"in_train": 0, "lines_in_train": 0}
    assert overlaps(splits) == {"valid": nothing, "test": nothing}
    assert overlaps({**splits, "train": splits["valid"]})["test"] == nothing
    assert max(overlaps({**splits, "train": text})["test"].values()) == 1
    size = sum(map(len, text))
    assert all(0.04 < sum(map(len, splits[split])) / size < 0.08 for split in ("valid", "test"))
    assert sum(map(len, splits["train"])) > 0.6 * size


def test_given_splits_stay_as_they_are_and_their_leak_is_measured():
    given = {"train": [" ".join(LINES[:400])], "valid": [" ".join(LINES[350:450])], "test": ["a"]}
    assert settle_text_splits(given, 0.05, 1) == given
    shares = [overlaps(given)[split]["in_train"] for split in ("valid", "test")]
    assert shares == pytest.approx([0.5, 0], abs=0.08)


@given(st.text(st.characters(codec="utf-8") | st.sampled_from(" \n▁a")))
@example("一 丁▁x\ufdd0  y\n")
def test_tokens_spell_any_text_exactly(text):
    for tokenizer in (PIECES, CHARACTERS, *UNSPACED):
        spelled = b"".join(tokenizer.token_bytes[token] for token in tokenizer.encode(text))
        assert spelled == text.encode()


def test_parts_of_a_text_get_the_tokens_of_the_whole():
    parts = list(in_parts(TEXT, 100))
    assert len(parts) > 100
    assert np.concatenate(list(map(PIECES.encode, parts))).tolist() == PIECES.encode(TEXT).tolist()
    assert len(PIECES.encode(TEXT)) < 0.7 * len(TEXT) == 0.7 * len(CHARACTERS.encode(TEXT))


def test_each_token_has_an_arpa_name_of_its_own():
    words = arpa_words(PIECES)
    assert len(set(words)) == len(PIECES.token_bytes)
    assert all(word.split() == [word] for word in words)
    assert [words[token] for token in PIECES.encode("y\n")] == ["y", "<0x0A>"]


def test_words_are_counted_without_case_and_punctuation():
    assert word_frequencies(["The cat, the dog's. 猫猫猫"])[:2] == [("猫", 3), ("the", 2)]


def test_bits_per_byte_and_its_blocks_do_not_depend_on_the_tokenizer():
    by_tokenizer = []
    for tokenizer in (PIECES, CHARACTERS):
        ids = tokenizer.encode(f"é{TEXT}")
        sizes = np.array([len(tokenizer.token_bytes[token]) for token in ids])
        by_tokenizer.append(TextScores.of(-3 * np.log(2) * sizes, [ids], tokenizer))
    assert [scores.figures()["bits_per_byte"] for scores in by_tokenizer] == [3, 3]
    by_pieces, by_characters = by_tokenizer
    assert by_pieces.blocks() == pytest.approx(by_characters.blocks())
    assert by_pieces.blocks()[:, 1].sum() == len(TEXT) + 2


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({}, {0: 0.1, 1: 0.5, 2: 0.3, 3: 0.1}),
        ({"temperature": 0}, {1: 1}),
        ({"temperature": 0.5, "top_k": 2}, {1: 25 / 34, 2: 9 / 34}),
        ({"top_p": 0.6}, {1: 5 / 8, 2: 3 / 8}),
        ({"top_p": 0.01, "top_k": 99}, {1: 1}),
    ],
)
def test_temperature_top_k_and_top_p_decide_which_tokens_may_be_drawn(changes, wanted):
    ids, chances = candidates(np.log([0.1, 0.5, 0.3, 0.1]), replace(PLAIN, **changes))
    assert dict(zip(ids.tolist(), chances, strict=True)) == pytest.approx(wanted)


def test_generation_repeats_with_a_seed_joins_bytes_and_stops_at_the_end():
    text = [PIECES.encode("kid 猫 fell")] * 9
    size = len(PIECES.token_bytes)
    table = fit_ngram(text, text, size, PIECES.end, NGramSettings(4, "kneser_ney", 1, 1))
    model = LanguageModel(NGramPredictor(table), PIECES, lowercase=True)
    assert "".join(generate(model, "KID", replace(PLAIN, temperature=0), None)) == " 猫 fell"
    hot = replace(PLAIN, temperature=5)
    first, again, other = ("".join(generate(model, "", hot, seed)) for seed in (1, 1, 2))
    assert first == again != other
