"""Made-up names change both sides of a pair alike, and nothing else."""

from random import Random

import numpy as np
import regex
from hypothesis import given
from hypothesis import strategies as st

from tamis.tokens.tokenizer import BOS
from tamis.training.settings import MadeUpNames
from tamis.translation.native.names import NameSwapper
from tests.support.toy import encoded_pairs, toy_pairs, toy_tokenizer

NAMED = ("We met Obama here, and Obama left.", "Nous avons vu l'ami d'Obama ici, et Obama part.")
MIXED = ("Мы видели Paris здесь", "We saw Paris here")
PAIRS = [NAMED, MIXED, ("The Council", "Le Conseil"), *toy_pairs(20)]
TOKENIZER = toy_tokenizer(tuple(side for pair in PAIRS for side in pair))


def swapped(row, seed, share=1.0, added=0.0):
    sources, targets = (TOKENIZER.encode(side) for side in zip(*PAIRS, strict=True))
    pairs = encoded_pairs([[BOS, *ids] for ids in sources], targets)
    result = NameSwapper(pairs, TOKENIZER, MadeUpNames(share, added)).swapped(
        np.array([row]), Random(seed)
    )
    assert result.src.ids[0] == BOS
    return TOKENIZER.decode(result.src.ids.tolist()), TOKENIZER.decode(result.tgt.ids.tolist())


@given(st.integers(0, 1000))
def test_a_name_becomes_the_same_new_name_wherever_it_stands(seed):
    source, target = swapped(0, seed)
    name = source.removeprefix("We met ").partition(" here")[0]
    assert (source, target) == tuple(side.replace("Obama", name) for side in NAMED)
    assert name[0] in "AEÉIOU", "it follows d'"
    assert (source, target) == swapped(0, seed)


def test_names_vary_and_stay_in_their_script():
    names = {swapped(1, seed)[1][len("We saw ") : -len(" here")] for seed in range(30)}
    assert len(names) > 20
    assert not regex.search(r"\p{Cyrillic}", "".join(names))


def test_a_word_that_is_translated_is_no_name():
    assert {swapped(2, seed) for seed in range(10)} == {PAIRS[2]}


@given(st.integers(0, 1000))
def test_an_added_name_stands_beside_the_unchanged_pair(seed):
    pair = swapped(2, seed, share=0.0, added=1.0)
    [name] = regex.findall(r"\(\p{Lu}[\w ]+\)", pair[0])
    assert tuple(side.replace(name, "").strip() for side in pair) == PAIRS[2]
