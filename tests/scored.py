"""A corpus that is scored once, and filtered under any preset."""

from dataclasses import replace

import polars as pl
from toy import PARAMS

from tamis.cleaning.filtering import decide, divide
from tamis.cleaning.measure import Context
from tamis.cleaning.noise import make_noise
from tamis.cleaning.rules import apply_rules
from tamis.cleaning.scores import built_in_measures, score_table
from tamis.cleaning.settings import NoiseSettings, ScoreSettings, Selection
from tamis.corpus.settings import Languages
from tamis.corpus.tables import make_pairs, read_batches, with_changes, write_table
from tamis.translation.cleaning import read_filtering

BACKGROUND = [(f"Room {n} is open", f"La salle {n} ouvre") for n in range(100, 200)]
HELD_OUT = make_pairs(["Where is the station?"], ["Où est la gare ?"], "test")
SCORE = PARAMS.get("score", ScoreSettings)
NO_SELECTION = Selection(None, None, None, None, None)


class Cleaning:
    def __init__(self, folder):
        self.raw, self.noise, self.scores = folder / "raw", folder / "noise", folder / "scores"
        self.outputs = folder / "kept", folder / "rejected"

    def score(self, pairs, src="en", tgt="fr", rate=0.0, user_scores=None, settings=SCORE, **more):
        table = make_pairs(*zip(*pairs, strict=True), "train", scores=user_scores)
        write_table(self.raw, [table[:50], table[50:]])
        noise = replace(PARAMS.get("noise", NoiseSettings), rate=rate)
        write_table(self.noise, make_noise(read_batches(self.raw), noise, seed=1))
        context = Context(Languages(src, tgt), settings, 1, **{"held_out": HELD_OUT, **more})
        score_table(self.batches, table.height, built_in_measures(), context, self.scores)
        return self

    def batches(self):
        return with_changes(read_batches(self.raw), self.noise)

    def reasons(self, preset="strict"):
        return apply_rules(
            read_batches(self.scores), *read_filtering(PARAMS, preset, self.scores)
        ).reasons.to_list()

    def filter(self, preset="strict", selection=NO_SELECTION, seed=1):
        verdicts = decide(
            self.scores, *read_filtering(PARAMS, preset, self.scores), selection, seed
        )
        metrics = divide(self.batches(), verdicts.reasons, *self.outputs).metrics()
        return metrics, *map(pl.read_parquet, self.outputs)
