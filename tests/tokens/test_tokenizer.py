from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from tamis.corpus.origins import Origins
from tamis.corpus.tables import make_pairs, write_table
from tamis.errors import UserError
from tamis.text.tidying import tidy
from tamis.tokens.arrays import EncodedPairs
from tamis.tokens.batches import of_like_length, pack
from tamis.tokens.fitting import auto_size, fit_on_table, fit_tokenizer, train_pieces
from tamis.tokens.order import into_batches, shuffled_updates
from tamis.tokens.tokenizer import BOS, EOS, ESCAPED_MARK, UNK, Tokenizer
from tamis.translation.native.encoding import count_tokens, encode_column, encode_tables
from tests.support.toy import CPU, TOKENIZER, encoded_pairs, toy_pairs

PAIRS = toy_pairs(400)
FITTED = fit_tokenizer([side for pair in PAIRS for side in pair], TOKENIZER)
LENGTHS = st.lists(st.tuples(st.integers(1, 150), st.integers(1, 150)), min_size=1, max_size=60)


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
    found = encode_column(pl.Series(texts), FITTED)
    assert found.lists(np.arange(len(found))) == FITTED.encode(texts)


def test_a_tokenizer_whose_pieces_span_words_is_given_whole_sentences():
    texts = [source for source, _ in PAIRS]
    options = {"model_type": "bpe", "vocab_size": 500, "split_by_whitespace": False}
    tokenizer = Tokenizer(train_pieces(texts, **options))
    assert (FITTED.goes_by_words, tokenizer.goes_by_words) == (True, False)
    found = encode_column(pl.Series(texts), tokenizer)
    assert found.lists(np.arange(len(texts))) == tokenizer.encode(texts)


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
    assert (
        len(fit_tokenizer([a + b for a, b in PAIRS], TOKENIZER, most_merges=1)) == 384 < len(FITTED)
    )


def test_too_few_pieces_for_the_alphabet():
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


def numbered(lengths):
    """Pairs in which every id tells its sentence, side and position."""
    return [
        [
            [10 + 300 * n + 150 * side + i for i in range(pair[side])]
            for n, pair in enumerate(lengths)
        ]
        for side in (0, 1)
    ]


@given(LENGTHS, st.integers(1, 3000))
def test_packing_keeps_every_pair_whole_and_together(lengths, batch_tokens):
    sources, targets = numbered(lengths)
    found = []
    rows = np.arange(len(lengths))
    pairs = encoded_pairs(sources, targets)
    for batch in (pack(pairs, some, CPU) for some in of_like_length(pairs, rows, batch_tokens)):
        assert len(batch.labels) <= batch_tokens + 150
        source, target = batch.source, batch.target
        for number in range(1, len(source.starts)):
            in_source, in_target = (
                slice(*side.starts[number - 1 : number + 1]) for side in (source, target)
            )
            for side, places in ((source, in_source), (target, in_target)):
                slots = (side.rows().sentences.flatten() == number).nonzero()[:, 0]
                assert slots.equal(side.rows().slots[places])
                assert side.ids[side.rows().occupants[slots]].equal(side.ids[places])
            assert torch.equal(*((s.rows().sentences == number).any(1) for s in (source, target)))
            labels = batch.labels[in_target].tolist()
            assert target.ids[in_target].tolist() == [BOS, *labels[:-1]]
            assert target.positions[in_target].tolist() == list(range(len(labels)))
            found.append((source.ids[in_source].tolist(), labels))
    assert sorted(found) == list(zip(sources, targets, strict=True))


@given(LENGTHS, st.integers(1, 30), st.integers(150, 900))
def test_updates_spend_the_budget_and_see_each_pair_once_a_pass(lengths, count, size):
    pairs = encoded_pairs(*numbered(lengths))
    updates = list(
        shuffled_updates(
            pairs.tgt.lengths, [(len(pairs), 1)], range(size, size * count + 1, size), 1
        )
    )
    assert len(updates) == count
    spent = np.cumsum([pairs.tgt.lengths(rows).sum() for rows in updates])
    surplus = spent - size * np.arange(1, count + 1)
    assert ((surplus >= 0) & (surplus < 150)).all()
    seen = np.bincount(np.concatenate(updates), minlength=len(lengths))
    assert seen.max() - seen.min() <= 1


def test_a_pass_takes_each_corpus_as_often_as_its_weight_says():
    pairs = encoded_pairs([[5]] * 300, [[5]] * 300)
    stretches = [(100, 1.0), (100, 2.5), (100, 0.2)]
    first, second = shuffled_updates(pairs.tgt.lengths, stretches, [370, 740], seed=1)
    assert np.bincount(first // 100).tolist() == [100, 250, 20]
    assert set(np.bincount(first)[100:200]) == {2, 3}
    assert set(first[first >= 200]) != set(second[second >= 200])


@given(
    st.lists(st.integers(1, 150), min_size=1, max_size=200), st.integers(1, 3000), st.integers(1, 4)
)
def test_batches_are_even_and_shared_out_evenly(sizes, batch_tokens, processes):
    sizes = np.array(sizes)
    batches = into_batches(np.arange(len(sizes)), sizes, batch_tokens, processes)
    assert sorted(np.concatenate(batches)) == list(range(len(sizes)))
    assert len(batches) % processes == 0 or len(batches) == len(sizes)
    totals = [sizes[batch].sum() for batch in batches]
    assert max(totals) <= min(min(totals), batch_tokens) + sizes.max()
