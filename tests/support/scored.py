"""Score a small corpus once, and filter it under any preset."""

from dataclasses import replace

import polars as pl

from tamis.cleaning.driver import read_filtering
from tamis.cleaning.filtering import decide, divide, refuse_emptying
from tamis.cleaning.measure import Context
from tamis.cleaning.noise import make_noise
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import NoiseSettings, ScoreSettings, Selection
from tamis.cleaning.verdicts import apply_rules
from tamis.corpus.shards import shards_of, write_shards
from tamis.corpus.tables import make_pairs, write_table
from tamis.text.languages import Languages
from tests.support.toy import PARAMS

# These sound pairs give the measures a corpus around the pair that a test is about.
BACKGROUND = [(f"Room {n} is open", f"La salle {n} ouvre") for n in range(100, 200)]
HELD_OUT = make_pairs(["Where is the station?"], ["Où est la gare ?"], "test")
SCORE = PARAMS.get("score", ScoreSettings)
NO_SELECTION = Selection(None, None, None, None, None)


class Cleaning:
    """An instance keeps one corpus's tables in a folder, from the raw pairs to the kept ones."""

    def __init__(self, folder):
        self.raw = folder / "raw"
        self.noise = folder / "noise"
        self.scores = folder / "scores"
        self.outputs = folder / "kept", folder / "rejected"

    def score(self, pairs, src="en", tgt="fr", rate=0.0, user_scores=None, settings=SCORE, **more):
        """Write the pairs, corrupt the share `rate` of them, and score them. Return `self`.

        `more` has further fields of the measures' `Context`.
        """
        table = make_pairs(*zip(*pairs, strict=True), "train", scores=user_scores)
        write_table(self.raw, [table[:50], table[50:]])
        noise = replace(PARAMS.get("noise", NoiseSettings), rate=rate)
        write_shards("", lambda shard: make_noise(shard, noise, 1), shards_of(self.raw), self.noise)
        context = Context(Languages(src, tgt), settings, 1, **{"held_out": HELD_OUT, **more})
        score_table(self.shards(), built_in_measures(), context, self.scores)
        return self

    def shards(self):
        """Return the shards of the pairs, with their noise."""
        return shards_of(self.raw, self.noise)

    def batches(self):
        """Return the pairs of each shard, with their noise."""
        return [shard.read() for shard in self.shards()]

    def reasons(self, preset="strict"):
        """Return the reason for which the preset drops each pair, or None if it keeps the pair."""
        rules, filtering = read_filtering(PARAMS, preset, self.scores)
        return reasons_of(apply_rules(self.scores, rules, filtering))

    def filter(self, preset="strict", selection=NO_SELECTION, seed=1):
        """Filter the pairs, and return the counts, the kept pairs and the rejected pairs."""
        rules, filtering = read_filtering(PARAMS, preset, self.scores)
        verdicts = decide(self.scores, rules, filtering, selection, seed)
        tally, _ = divide(self.shards(), verdicts, self.outputs)
        refuse_emptying(tally, rules, preset)
        kept, rejected = self.outputs
        return tally.metrics(), pl.read_parquet(kept), pl.read_parquet(rejected)


def reasons_of(verdicts):
    """Return the reasons of all shards in one list, with None for a kept pair."""
    return [reason for shard in verdicts.scores for reason in verdicts.of(shard.number)["reason"]]
