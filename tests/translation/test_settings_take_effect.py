"""Each of the finer settings of `decode`, `encode` and `synthetic` changes what it says it does."""

from dataclasses import replace

import numpy as np
import pytest

from tamis.corpus.origins import Origins
from tamis.corpus.tables import make_pairs, write_table
from tamis.decoding.settings import GREEDY
from tamis.tokens.arrays import EncodedPairs, Sentences
from tamis.tokens.fitting import fit_on_table
from tamis.tokens.tokenizer import VALUES
from tamis.translation.model import Request
from tamis.translation.native.encoding import encode_corpus
from tamis.translation.native.model import NativeModel
from tamis.translation.native.settings import EncodeSettings
from tamis.translation.synthetic.mixing import weigh_back_translations
from tamis.translation.synthetic.settings import SyntheticSettings
from tests.support.toy import PARAMS, TOKENIZER, toy_pairs

ENCODE = PARAMS.get("encode", EncodeSettings)


def test_uncopied_cost_keeps_a_search_from_ending_without_a_stand_in(copy_model):
    """The model has never seen a stand-in, so by itself it does not copy one."""

    def searched(cost):
        request = Request(f"red cat sees {VALUES[0]} dog", replace(GREEDY, uncopied_cost=cost))
        [[candidate]] = NativeModel(copy_model).generate([request])
        return candidate

    free = searched(0.0)
    assert VALUES[0] not in free.text
    assert not free.was_stopped
    costly = searched(1000.0)
    assert VALUES[0] in costly.text or costly.was_stopped


# The model is unsure of these words. For a source with a stand-in, the search looks at more tokens.
@pytest.mark.parametrize("source", ["xq zw jk", f"xq {VALUES[0]} jk"])
def test_sample_top_k_limits_the_tokens_that_are_drawn(copy_model, source):
    model = NativeModel(copy_model)

    def samples(top_k):
        request = Request(source, replace(GREEDY, sample_top_k=top_k), n_best=20, seed=(1,))
        [candidates] = model.generate([request])
        return {candidate.text for candidate in candidates}

    [[greedy]] = model.generate([Request(source, GREEDY)])
    assert samples(1) == {greedy.text}
    assert len(samples(10)) > 5


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """Return a table of 60 pairs, of which 12 have a placeholder, and a tokenizer for it."""
    pairs = toy_pairs(60)
    pairs[:12] = [(f"{src} %s", f"{tgt} %s") for src, tgt in pairs[:12]]
    table = tmp_path_factory.mktemp("corpus") / "pairs"
    write_table(table, [make_pairs(*zip(*pairs, strict=True), "toy")])
    return table, fit_on_table(table, TOKENIZER, 1, ["law"])


def encoded(corpus, folder, **settings):
    """Encode the corpus, all of it in the domain "law", and return its facts."""
    table, tokenizer = corpus
    origins = Origins(domains={"toy": "law"})
    changed = replace(ENCODE, **settings)
    return encode_corpus([table], table, tokenizer, origins, folder, ("en", "fr"), 1000, changed)


@pytest.mark.parametrize("every", [4, 10])
def test_untagged_every_says_which_pairs_get_no_tag_for_their_domain(corpus, tmp_path, every):
    encoded(corpus, tmp_path, untagged_every=every)
    _, tokenizer = corpus
    sources = EncodedPairs.open(tmp_path, "train").src
    is_untagged = sources.ids[sources.offsets[:-1]] != tokenizer.domain_id("law")
    untagged_lines = np.flatnonzero(is_untagged) + 1
    assert untagged_lines.tolist() == list(range(every, 61, every))


@pytest.mark.parametrize(("min_uses", "learned"), [(12, ["values"]), (13, [])])
def test_min_stand_in_uses_decides_which_stand_ins_count_as_learned(
    corpus, tmp_path, min_uses, learned
):
    assert encoded(corpus, tmp_path, min_stand_in_uses=min_uses).stand_ins == learned


@pytest.mark.parametrize(
    ("ratio", "weight", "share"), [(1.0, 0.125, 1 / 2), (4.0, 0.5, 4 / 5), (20.0, 1.0, 8 / 9)]
)
def test_max_auto_ratio_bounds_the_back_translated_tokens_of_a_pass(ratio, weight, share):
    """There are 10 real pairs and 80 back-translated ones, all of one length."""
    targets = Sentences.from_lists([[5, 6]] * 90)
    settings = PARAMS.get("synthetic", SyntheticSettings)
    settings = replace(settings, weight="auto", max_auto_ratio=ratio)
    stretches, back_translated_share = weigh_back_translations([(90, 1.0)], targets, 80, settings)
    assert stretches == [(10, 1.0), (80, weight)]
    assert back_translated_share == pytest.approx(share)
