"""Updates and batches keep every pair whole, spend the budget, and are of even size."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tamis.tokens.batches import batches_by_length, pack
from tamis.tokens.order import into_batches, shuffled_updates
from tamis.tokens.tokenizer import BOS
from tests.support.toy import CPU, encoded_pairs

LENGTHS = st.lists(st.tuples(st.integers(1, 150), st.integers(1, 150)), min_size=1, max_size=60)


def numbered(lengths):
    """Return sources and targets of these lengths, in which no id occurs twice."""
    sources, targets = [], []
    for pair, (source_length, target_length) in enumerate(lengths):
        first = 10 + 300 * pair
        sources.append(list(range(first, first + source_length)))
        targets.append(list(range(first + 150, first + 150 + target_length)))
    return sources, targets


def check_layout(side, number):
    """Check the padded layout of a sentence, numbered from 1. Return its tokens' slice and rows."""
    tokens = slice(*side.starts[number - 1 : number + 1])
    layout = side.rows()
    slots = (layout.sentences.flatten() == number).nonzero()[:, 0]
    assert slots.equal(layout.slots[tokens])
    assert side.ids[layout.occupants[slots]].equal(side.ids[tokens])
    return tokens, (layout.sentences == number).any(1)


@given(LENGTHS, st.integers(1, 3000))
def test_packing_keeps_every_pair_whole_and_together(lengths, batch_tokens):
    sources, targets = numbered(lengths)
    pairs = encoded_pairs(sources, targets)
    unpacked = []
    for rows in batches_by_length(pairs, np.arange(len(lengths)), batch_tokens):
        batch = pack(pairs, rows, CPU)
        assert len(batch.labels) <= batch_tokens + 150
        source, target = batch.source, batch.target
        for number in range(1, len(source.starts)):
            in_source, source_rows = check_layout(source, number)
            in_target, target_rows = check_layout(target, number)
            assert torch.equal(source_rows, target_rows)
            labels = batch.labels[in_target].tolist()
            assert target.ids[in_target].tolist() == [BOS, *labels[:-1]]
            assert target.positions[in_target].tolist() == list(range(len(labels)))
            unpacked.append((source.ids[in_source].tolist(), labels))
    assert sorted(unpacked) == list(zip(sources, targets, strict=True))


@given(LENGTHS, st.integers(1, 30), st.integers(150, 900))
def test_updates_spend_the_budget_and_see_each_pair_once_a_pass(lengths, count, size):
    pairs = encoded_pairs(*numbered(lengths))
    goals = range(size, size * count + 1, size)
    updates = list(shuffled_updates(pairs.tgt.lengths, [(len(pairs), 1)], goals, seed=1))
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
