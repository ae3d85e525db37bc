"""Translate a held-out set, and measure the model on it in every way."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from tamis.decoding.settings import SearchSettings
from tamis.decoding.translate import LineTranslator
from tamis.evaluation.likelihood import likelihood
from tamis.evaluation.overlap import bleu, bleu_tokenizer, chrf
from tamis.model_folder import TrainedModel
from tamis.progress import Progress
from tamis.storage import fingerprint


@dataclass(frozen=True)
class Evaluation:
    translations: list[str]
    bits: list[float]  # that the model spends on each reference
    scores: dict[str, float]
    signatures: dict[str, str]
    fingerprint: str  # of the set: scores are comparable only where it is the same
    references: list[str]
    bleu_tokenizer: str

    def of_rows(self, rows: list[int]) -> dict[str, float]:
        texts = [self.translations[row] for row in rows], [self.references[row] for row in rows]
        return {
            "pairs": len(rows),
            "bleu": round(bleu(*texts, "", self.bleu_tokenizer).value, 2),
            "chrf": round(chrf(*texts).value, 2),
        }


def evaluate(
    model: TrainedModel,
    sources: list[str],
    references: list[str],
    search: SearchSettings,
    domains: Sequence[str | None] = (),
    tokenizer: str = "auto",
) -> Evaluation:
    with Progress("Translating", len(sources)) as progress:
        found = LineTranslator(model, search).translate(sources, domains, progress.advance)
    translations = [translation.text for translation in found]
    overlaps = {
        "bleu": bleu(translations, references, model.config.tgt, tokenizer),
        "chrf": chrf(translations, references),
    }
    fit = likelihood(model, sources, references, domains)
    scores = {name: round(score.value, 2) for name, score in overlaps.items()}
    scores["perplexity"] = round(fit.perplexity, 3)
    scores["bits_per_byte"] = round(fit.bits_per_byte, 4)
    return Evaluation(
        translations,
        fit.bits.round(4).tolist(),
        scores,
        {name: score.signature for name, score in overlaps.items()},
        fingerprint(json.dumps(sorted(zip(sources, references, strict=True))).encode()),
        references,
        bleu_tokenizer(model.config.tgt, references) if tokenizer == "auto" else tokenizer,
    )
