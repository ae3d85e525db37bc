"""What a run achieved, in the form that comparisons and studies work on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tamis.common.files import read_columns
from tamis.common.findings import Finding
from tamis.errors import UserError
from tamis.evaluation.clusters import find_clusters, read_documents
from tamis.evaluation.metric import Metric, Outputs, count_lines, signatures_of
from tamis.evaluation.metrics.likelihood import BITS_PER_BYTE, PERPLEXITY
from tamis.evaluation.metrics.prose import has_many_spans
from tamis.experiments.records import Project, Record
from tamis.experiments.scored import MAX_SEEN_GAP, Scored, Scoring, check_countable, read_beside
from tamis.lm.encoded import HELD_OUT, scores_path
from tamis.lm.likelihood import TextScores
from tamis.models.folder import WEIGHTS
from tamis.pipeline import layout
from tamis.translation.findings import run_findings
from tamis.translation.results import UNPREPARED, origins_path, read_set, seen_path, sets_in

# Facts that make it unclear which change to credit, if they differ.
LEAK = "test text that is also in train"
CONFOUNDS = ("tokenizer", "tokens trained", "recipe", "device", "precision", "BLEU signature", LEAK)


class TranslationRun:
    def __init__(self, project: Project, revision: str) -> None:
        self.record = Record(project, revision, layout.TRANSLATION, "evaluate")
        self.scores = self.record.json(layout.METRICS["eval"])

    @property
    def bleu_tokenizer(self) -> str:
        return self.record.params.get("evaluate.bleu_tokenizer", "auto")

    def outputs(self, name: str, scoring: Scoring) -> tuple[Outputs, list[Metric]]:
        if name not in (sets := sets_in(self.scores)):
            raise UserError(f"{self.record.name} has no set {name}. It has {', '.join(sets)}.")
        languages = self.record.params["corpus.src"], self.record.params["corpus.tgt"]
        tokenizer = scoring.tokenizer or self.bleu_tokenizer
        with_spans = scoring.with_spans
        if with_spans is None and name != "test":
            with_spans = self.settled(scoring, "test").with_spans
        read = self.record.read
        outputs, metrics = read_set(read, name, languages, tokenizer, scoring.metric, with_spans)
        prepared = replace(BITS_PER_BYTE, version=self.preparation(name))
        return outputs, [prepared if metric == BITS_PER_BYTE else metric for metric in metrics]

    def settled(self, scoring: Scoring, name: str) -> Scoring:
        """Return the scoring that suits one of this run's sets, for other runs and sets too."""
        outputs, _ = self.outputs(name, replace(scoring, with_spans=False))
        return replace(scoring, with_spans=has_many_spans(outputs.references))

    def preparation(self, name: str) -> str:
        return sets_in(self.scores)[name].get("preparation", UNPREPARED)

    def scored(self, name: str, scoring: Scoring) -> Scored:
        given, metrics = self.outputs(name, scoring)
        # A fingerprint ignores the order of the pairs, so that must not matter here either.
        pairs = list(zip(given.sources, given.references, strict=True))
        order = sorted(range(len(pairs)), key=pairs.__getitem__)
        rows = np.array(scoring.order if len(scoring.order) == len(order) else order)
        more = [np.array(read_beside(path, len(order)), object) for path in scoring.references]
        given = replace(
            given, more_references=[lines[rows][np.argsort(order)].tolist() for lines in more]
        )
        counts = {metric: lines[order] for metric, lines in count_lines(given, metrics).items()}
        check_countable(metrics[0], counts)
        corpora = (self.record.read(origins_path(name)) or b"").decode().split("\n")[:-1]
        sources, references, translations, origins = (
            [column[row] for row in order if column]
            for column in (given.sources, given.references, given.translations, corpora)
        )
        names = read_documents(scoring.documents, len(order))
        seen = np.array((self.record.read(seen_path(name)) or b"").split()) == b"1"
        is_untold = self._has_seen(name) and not len(seen)  # as in a run of release 0.3
        return Scored(
            sets_in(self.scores)[name]["fingerprint"],
            counts,
            Outputs(sources, references, translations, given.language),
            find_clusters([sources, references], [names[row] for row in rows if names]),
            origins,
            signatures_of(given, counts),
            order,
            seen[order] if len(seen) else None,
            fault="has learned from lines of the set without recording which" if is_untold else "",
        )

    def _has_seen(self, name: str) -> bool:
        shares = [sets_in(self.scores)[name].get("parent_overlap")]
        if name == "test":
            shares += self.scores.get("test_seen_by", {}).values()
        return any(share and share != "unknown" for share in shares)

    def findings(self) -> list[Finding]:
        return run_findings(self.record.json)

    def training_libraries(self) -> dict[str, str]:
        scoring = _versions(self.scores)
        training = _versions(self.record.json(layout.METRICS["train"])["train"])
        return training | {f"{name} in scoring": version for name, version in scoring.items()}

    def extra_sets(self) -> list[str]:
        return list(self.scores.get("extra", {}))

    def perplexity(self, name: str) -> float:
        return sets_in(self.scores)[name][PERPLEXITY.key]

    def facts(self) -> dict[str, object]:
        """What may differ between two runs, besides their settings and files."""
        train = self.record.json(layout.METRICS["train"])["train"]
        pairs = self.record.json(layout.METRICS["filter"])["pairs"]
        tokenizer = self.record.json(layout.METRICS["tokenizer"])["tokenizer"]
        return {
            "pairs in the corpus": pairs["raw"],
            "pairs kept": pairs["kept"],
            "tokenizer": f"{tokenizer['pieces']:,} pieces, {tokenizer['fingerprint']}",
            "recipe": train["recipe"],
            **_training_facts(train),
            "BLEU signature": self.scores["signature"]["bleu"],
        }

    def training(self) -> str | None:
        """The same for two runs that differ only in how their one model was used."""
        return self.record.md5(layout.FINAL / WEIGHTS)

    def curve(self) -> dict[str, list[float]]:
        return read_columns(self.record.read(layout.CURVES["valid"]))

    def kept_share(self) -> float | None:
        pairs = self.record.json(layout.METRICS["filter"])["pairs"]
        return pairs["kept"] / pairs["raw"]


class LanguageRun:
    """One model of a run of the language-model pipeline."""

    def __init__(self, project: Project, revision: str, model: str) -> None:
        self.record, self._model = Record(project, revision, layout.LM, model), model
        self._trained = "gpt" if model == "mixture" else model  # most of a mixture's luck

    def _scores(self, split: str) -> TextScores:
        if split not in HELD_OUT:
            raise UserError(f"A language model has no set {split}. It has valid and test.")
        return TextScores.read(self.record.read(scores_path(self._model, split)) or b"")

    def preparation(self, name: str) -> str:
        return UNPREPARED

    def extra_sets(self) -> list[str]:
        return []

    @staticmethod
    def check(scoring: Scoring) -> None:
        if scoring not in (Scoring(), Scoring(BITS_PER_BYTE.key)):
            raise UserError(
                "--documents, --ref, --tokenize and --metric are only for translations."
            )

    def scored(self, name: str, scoring: Scoring) -> Scored:
        self.check(scoring)
        blocks = self._scores(name).blocks()
        text = self.record.json(layout.LM_METRICS["text"])["text"]
        seen_share = max(text[name]["in_train"], text[name]["lines_in_train"])
        return Scored(text[name]["fingerprint"], {BITS_PER_BYTE: blocks}, seen_share=seen_share)

    def settled(self, scoring: Scoring, name: str) -> Scoring:
        return scoring

    def findings(self) -> list[Finding]:
        share = self.scored("test", Scoring()).seen_share
        text = f"{share:.0%} of the test text is also in the training text."
        return [Finding("test seen", text)] if share > MAX_SEEN_GAP else []

    def training_libraries(self) -> dict[str, str]:
        path = layout.LM_METRICS.get(self._trained)
        return _versions(self.record.json(path)[self._trained]["train"]) if path else {}

    def perplexity(self, name: str) -> float:
        return self._scores(name).figures()[PERPLEXITY.key]

    def facts(self) -> dict[str, object]:
        tokens = self.record.json(layout.LM_METRICS["tokens"])["tokens"]
        text = self.record.json(layout.LM_METRICS["text"])["text"]
        facts = {
            "characters in train": text["train"]["characters"],
            LEAK: f"{max(text['test']['in_train'], text['test']['lines_in_train']):.0%}",
            "tokenizer": f"{tokens['pieces']:,} pieces, {tokens['fingerprint']}",
        }
        if path := layout.LM_METRICS.get(self._trained):
            facts |= _training_facts(self.record.json(path)[self._trained]["train"])
        return facts

    def training(self) -> str | None:
        return self.record.md5(layout.LM_MODELS / self._trained)

    def curve(self) -> dict[str, list[float]]:
        path = layout.LM_CURVES.get(self._trained)
        return read_columns(self.record.read(path)) if path else {}

    def kept_share(self) -> float | None:
        return None


Run = TranslationRun | LanguageRun


def parts_of(
    run: Run, whole: Scored, scoring: Scoring, with_extra_sets: bool = True
) -> dict[str, Scored]:
    """A set's lines from each corpus, and the extra test sets."""
    origins = sorted(set(whole.origins))
    parts = {origin: whole.of_origins([origin]) for origin in origins if len(origins) > 1}
    extra = run.extra_sets() if with_extra_sets else []
    return parts | {f"set {name}": run.scored(name, scoring.for_other_sets()) for name in extra}


def unlike_notes(runs: Sequence[Run]) -> list[str]:
    facts = [run.facts() for run in runs]
    versions = [run.training_libraries().get("torch") for run in runs]
    unlike = [name for name in CONFOUNDS if len({run.get(name) for run in facts}) > 1]
    if len(set(filter(None, versions))) > 1:
        unlike.append("the version of torch")
    return [f"The runs differ in: {', '.join(unlike)}."] if unlike else []


def findings_by_arm(arms: Mapping[str, Sequence[Run]]) -> list[str]:
    """Return a sentence for each kind of finding: one for all runs if all have it, else by arm."""
    by_kind: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for arm, runs in arms.items():
        for run in runs:
            findings = run.findings()
            for kind in dict.fromkeys(finding.kind for finding in findings):
                by_kind[kind][arm].append(" ".join(text for own, text in findings if own == kind))

    sentences = []
    for by_arm in by_kind.values():
        texts = [text for some in by_arm.values() for text in some]
        if len(texts) == sum(map(len, arms.values())):
            example = "" if len(set(texts)) == 1 else f", as in {next(iter(by_arm))}"
            sentences.append(f"In every run{example}: {texts[0]}")
            continue
        for arm, some in by_arm.items():
            seeds = f", with {len(some)} of {len(arms[arm])} seeds" if len(arms[arm]) > 1 else ""
            sentences.append(f"In {arm}{seeds}: {some[0]}")
    return sentences


def _versions(metrics: Mapping[str, Any]) -> dict[str, str]:
    return dict(entry.split() for entry in metrics.get("libraries", ()))


def _training_facts(train: dict[str, Any]) -> dict[str, object]:
    return {
        "tokens trained": min(train["tokens"], train["budget"]),
        "updates": train["steps"],
        "dropped updates": train.get("dropped_updates"),
        **{
            key: train.get(key)
            for key in ("parameters", "ended", "device", "processes", "precision")
        },
    }
