"""A fitted tokenizer loses no text, has a size that suits its corpus, and encodes whole tables."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tamis.corpus.origins import Origins
from tamis.corpus.tables import make_pairs, write_table
from tamis.errors import UserError
from tamis.text.tidying import tidy
from tamis.tokens.arrays import EncodedPairs
from tamis.tokens.fitting import auto_size, fit_on_table, fit_tokenizer, train_pieces
from tamis.tokens.tokenizer import EOS, ESCAPED_MARK, UNK, Tokenizer
from tamis.translation.native.encoding import count_tokens, encode_column, encode_tables
from tests.support.toy import TOKENIZER, toy_pairs

PAIRS = toy_pairs(400)
FITTED = fit_tokenizer([side for pair in PAIRS for side in pair], TOKENIZER)


@given(st.text(st.characters(codec="utf-8", exclude_characters=ESCAPED_MARK)))
@example("Été, e\u0301te\u0301 et ﬁn\xa0!")
@example("你好，世界！（１２３）")
@example("👩\u200d💻 می\u200cخواهم")
@example("{name} has {count, plural} <s> </s> <unk> <0x0A>")
@example("  bars ▁▂▃ and  spaces ")
def test_any_text_survives_a_round_trip(text):
    [ids] = FITTED.encode([text])
    assert UNK not in ids
    assert ids.index(EOS) == len(ids) - 1
    assert FITTED.decode(ids) == text


@given(st.lists(st.text("cat dogé▁猫\xa0.", max_size=20), min_size=1), st.booleans())
def test_a_column_is_encoded_as_each_of_its_sentences_is(texts, is_tidy):
    texts = list(map(tidy, texts)) if is_tidy else texts
    encoded = encode_column(pl.Series(texts), FITTED)
    assert encoded.lists(np.arange(len(encoded))) == FITTED.encode(texts)


def test_a_tokenizer_whose_pieces_span_words_is_given_whole_sentences():
    texts = [source for source, _ in PAIRS]
    options = {"model_type": "bpe", "vocab_size": 500, "split_by_whitespace": False}
    tokenizer = Tokenizer(train_pieces(texts, **options))
    assert (FITTED.encodes_word_by_word, tokenizer.encodes_word_by_word) == (True, False)
    encoded = encode_column(pl.Series(texts), tokenizer)
    assert encoded.lists(np.arange(len(texts))) == tokenizer.encode(texts)


def test_the_size_grows_with_the_corpus_and_its_alphabet():
    small, captions, chinese = (
        auto_size(TOKENIZER.merges_for(size), alphabet, TOKENIZER)
        for size, alphabet in ((6e4, 70), (4e6, 70), (4e6, 3000))
    )
    assert small < 1000 < captions < 5000 < chinese
    assert auto_size(TOKENIZER.merges_for(1.2e9), 150, TOKENIZER) == 32_000


def test_a_narrow_model_or_a_short_run_gets_fewer_pieces():
    short, usual, long = (TOKENIZER.most_merges(128, budget) for budget in (1000, 2.5e6, 1e9))
    assert (short, usual, long) == (8192, 10_000, 16_384)
    assert TOKENIZER.most_merges(512, 1000) > TOKENIZER.max_auto_size
    smallest = fit_tokenizer([src + tgt for src, tgt in PAIRS], TOKENIZER, most_merges=1)
    assert len(smallest) == 384 < len(FITTED)


def test_a_vocabulary_too_small_for_the_alphabet_is_refused():
    chinese = ["".join(map(chr, range(start, start + 10))) for start in range(0x4E00, 0x5000, 10)]
    with pytest.raises(UserError, match=r"300 pieces cannot hold.*Raise tokenizer\.vocab_size"):
        fit_tokenizer(chinese, replace(TOKENIZER, vocab_size=300))


def test_the_sample_is_seeded_and_arrays_follow_the_table(tmp_path):
    table = make_pairs(*zip(*PAIRS, strict=True), "train")
    write_table(tmp_path / "table", [table[:150], table[150:]])
    settings = replace(TOKENIZER, sample_pairs=30)
    first, again, other = (fit_on_table(tmp_path / "table", settings, seed) for seed in (1, 1, 2))
    assert first.serialized == again.serialized != other.serialized

    encode_tables([tmp_path / "table"], first, Origins(), tmp_path, "train")
    targets = EncodedPairs.open(tmp_path, "train").tgt
    decoded = [first.decode(ids.tolist()) for ids in np.split(targets.ids, targets.offsets[1:-1])]
    assert decoded == table["tgt"].to_list()
    assert count_tokens(tmp_path / "table", first, seed=1) == len(targets.ids)
