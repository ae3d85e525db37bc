"""Scores that show how much of BLEU and chrF is earned by translating.

Placeholders, tags and addresses are only copied, yet each counts as several right words. The
*prose* scores leave them out of both texts. The *copy* scores are those of the untranslated source.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tamis.evaluation.metric import Floats, Metric, Outputs
from tamis.evaluation.metrics.bleu import BLEU, bleu_tokenizer
from tamis.evaluation.metrics.chrf import CHRF
from tamis.text.spans import without_spans

# With more of the references' characters in spans, the prose decides a verdict.
MAX_SPAN_SHARE = 0.05


def span_share(references: Sequence[str]) -> float:
    """Return the share of the references' characters, spaces aside, that are in spans."""
    whole, prose = (
        len("".join(" ".join(lines).split()))
        for lines in (references, map(without_spans, references))
    )
    return 1 - prose / whole if whole else 0.0


def has_many_spans(references: Sequence[str]) -> bool:
    return span_share(references) > MAX_SPAN_SHARE


def _as_prose(outputs: Outputs) -> Outputs:
    tokenizer = outputs.bleu_tokenizer
    if tokenizer == "auto":  # so that it is the one in the signature of the whole text's BLEU
        tokenizer = bleu_tokenizer(outputs.language, outputs.references)
    return replace(
        outputs,
        translations=list(map(without_spans, outputs.translations)),
        references=list(map(without_spans, outputs.references)),
        more_references=[list(map(without_spans, lines)) for lines in outputs.more_references],
        bleu_tokenizer=tokenizer,
    )


def _as_copies(outputs: Outputs) -> Outputs:
    return replace(outputs, translations=outputs.sources)


def _variant(
    metric: Metric, name: str, change: Callable[[Outputs], Outputs], **fields: Any
) -> Metric:
    def count(outputs: Outputs) -> Floats | None:
        return metric.count(change(outputs))

    key, label = f"{name}.{metric.key}", f"{name} {metric.label}"
    return replace(metric, key=key, label=label, count=count, signature=None, **fields)


PROSE_BLEU = _variant(BLEU, "prose", _as_prose, rank=1, standing="with spans")
PROSE_CHRF = _variant(CHRF, "prose", _as_prose, rank=2, standing="with spans")
# These say nothing of a model, so they are no metrics to choose from.
COPY_SCORES = tuple(
    _variant(metric, "copy", _as_copies, standing="minor") for metric in (BLEU, CHRF)
)
