"""Wrap any of sacreBLEU's metrics as a `Metric`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tamis.evaluation.metric import Floats, Metric, Outputs, Standing


def from_sacrebleu(
    key: str,
    label: str,
    rank: int,
    make_scorer: Callable[[Outputs], Any],
    usual_spread: float,
    higher_is_better: bool = True,
    standing: Standing = "major",
) -> Metric:
    """Return a metric that counts and scores with the sacreBLEU object that `make_scorer` builds.

    The metric calls two private methods of that object, as sacreBLEU's own significance tests do.
    """

    def count(outputs: Outputs) -> Floats:
        references = [outputs.references, *outputs.more_references]
        scorer = make_scorer(outputs)
        return np.array(scorer._extract_corpus_statistics(outputs.translations, references), float)

    def signature(outputs: Outputs) -> str:
        scorer = make_scorer(outputs)
        scorer.num_refs = 1 + len(outputs.more_references)
        return str(scorer.get_signature())

    # Once the lines are counted, the score does not depend on the language or the tokenizer.
    plain_scorer = make_scorer(Outputs((), (), (), "en"))

    def of_totals(totals: list[float]) -> float:
        return plain_scorer._compute_score_from_stats(totals).score

    return Metric(
        key=key,
        label=label,
        rank=rank,
        digits=2,
        higher_is_better=higher_is_better,
        count=count,
        of_totals=of_totals,
        signature=signature,
        standing=standing,
        usual_spread=usual_spread,
    )
