"""Read a finished translation or language-model run, through one interface for both."""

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
from tamis.experiments.scored import (
    MAX_SEEN_GAP,
    Scored,
    Scoring,
    check_countable,
    read_aligned_lines,
)
from tamis.lm.encoded import HELD_OUT, scores_path
from tamis.lm.likelihood import TextScores
from tamis.models.folder import WEIGHTS
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.translation.findings import run_findings
from tamis.translation.results import UNPREPARED, origins_path, read_set, seen_path, sets_in

LEAK = "test text that is also in train"
# If one of these facts differs between two runs, it is unclear which change to credit.
CONFOUNDS = ("tokenizer", "tokens trained", "recipe", "device", "precision", "BLEU signature", LEAK)


class TranslationRun:
    """This is a finished run of the translation pipeline, at one revision."""

    def __init__(self, project: Project, revision: str) -> None:
        self.record = Record(project, revision, layout.TRANSLATION, "evaluate")
        self.scores = self.metrics_of("eval")

    def metrics_of(self, name: str) -> Any:
        """Return the content of one of the run's metrics files, such as "train" or "filter"."""
        return self.record.json(layout.METRICS[name])

    @property
    def bleu_tokenizer(self) -> str:
        """Return the name of the tokenizer that the run's BLEU was computed with."""
        return self.record.params.get("evaluate.bleu_tokenizer", "auto")

    def outputs(self, name: str, scoring: Scoring) -> tuple[Outputs, list[Metric]]:
        """Return the run's translations of the set `name`, and the metrics to score them by."""
        sets = sets_in(self.scores)
        if name not in sets:
            raise UserError(f"{self.record.name} has no set {name}. It has {', '.join(sets)}.")
        languages = self.record.params["corpus.src"], self.record.params["corpus.tgt"]
        tokenizer = scoring.tokenizer or self.bleu_tokenizer
        with_spans = scoring.with_spans
        if with_spans is None and name != "test":
            with_spans = self.settle_scoring(scoring, "test").with_spans
        outputs, metrics = read_set(
            self.record.read, name, languages, tokenizer, scoring.metric, with_spans
        )
        # Bits per byte are comparable only between models that prepare their text alike.
        versioned = replace(BITS_PER_BYTE, version=self.preparation(name))
        return outputs, [versioned if metric == BITS_PER_BYTE else metric for metric in metrics]

    def settle_scoring(self, scoring: Scoring, name: str) -> Scoring:
        """Return `scoring` with `with_spans` set, according to the references of the set `name`.

        It is true if they have many spans, such as placeholders and tags. Deciding this once gives
        the same metrics to all runs and sets that are scored with the returned options.
        """
        outputs, _ = self.outputs(name, replace(scoring, with_spans=False))
        return replace(scoring, with_spans=has_many_spans(outputs.references))

    def preparation(self, name: str) -> str:
        """Return an identifier of how a set's text was prepared before the model scored it."""
        return sets_in(self.scores)[name].get("preparation", UNPREPARED)

    def scored(self, name: str, scoring: Scoring) -> Scored:
        """Return the run's metric statistics for each line of the set `name`.

        The lines are sorted by source and reference.
        """
        outputs, metrics = self.outputs(name, scoring)
        # Two sets with the same pairs in another order have the same fingerprint (checksum).
        # Sorting the pairs makes the lines of such sets match up.
        pairs = list(zip(outputs.sources, outputs.references, strict=True))
        order = sorted(range(len(pairs)), key=pairs.__getitem__)

        # The user's files of references and documents may be in the line order of another run.
        # `user_rows` gives each sorted pair its line in those files.
        user_rows = np.array(scoring.order if len(scoring.order) == len(order) else order)
        more_references = []
        for path in scoring.references:
            lines = np.array(read_aligned_lines(path, len(order)), object)
            more_references.append(lines[user_rows][np.argsort(order)].tolist())
        outputs = replace(outputs, more_references=more_references)

        counts = {metric: rows[order] for metric, rows in count_lines(outputs, metrics).items()}
        check_countable(metrics[0], counts)

        def in_order(column: Sequence[str]) -> list[str]:
            return [column[row] for row in order] if column else []

        origins = (self.record.read(origins_path(name)) or b"").decode().split("\n")[:-1]
        sources = in_order(outputs.sources)
        references = in_order(outputs.references)
        document_names = read_documents(scoring.documents, len(order))
        documents = [document_names[row] for row in user_rows] if document_names else []

        seen = np.array((self.record.read(seen_path(name)) or b"").split()) == b"1"
        fault = ""
        if self._has_seen_lines_of(name) and not len(seen):  # as in a run of release 0.3
            fault = "has learned from lines of the set without recording which"
        return Scored(
            fingerprint=sets_in(self.scores)[name]["fingerprint"],
            counts=counts,
            outputs=Outputs(sources, references, in_order(outputs.translations), outputs.language),
            clusters=find_clusters([sources, references], documents),
            origins=in_order(origins),
            signatures=signatures_of(outputs, counts),
            order=order,
            seen=seen[order] if len(seen) else None,
            fault=fault,
        )

    def _has_seen_lines_of(self, name: str) -> bool:
        """Say whether a contributing model was trained on part of the set `name`.

        That is the model which this run fine-tuned, or a model that made its synthetic pairs.
        """
        shares = [sets_in(self.scores)[name].get("parent_overlap")]
        if name == "test":
            shares += self.scores.get("test_seen_by", {}).values()
        return any(share and share != "unknown" for share in shares)

    def findings(self) -> list[Finding]:
        """Return the warnings that the run's stages stored with their metrics."""
        return run_findings(self.record.json)

    def training_libraries(self) -> dict[str, str]:
        """Return the versions of the libraries that trained and scored the model, by name."""
        in_scoring = _library_versions(self.scores)
        in_training = _library_versions(self.metrics_of("train")["train"])
        return in_training | {f"{name} in scoring": version for name, version in in_scoring.items()}

    def extra_sets(self) -> list[str]:
        """Return the names of the extra test sets that the run was scored on."""
        return list(self.scores.get("extra", {}))

    def perplexity(self, name: str) -> float:
        """Return the perplexity that the run recorded for the set `name`."""
        return sets_in(self.scores)[name][PERPLEXITY.key]

    def facts(self) -> dict[str, object]:
        """Return facts that may differ between two runs, such as the number of pairs kept."""
        train = self.metrics_of("train")["train"]
        pairs = self.metrics_of("filter")["pairs"]
        return {
            "pairs in the corpus": pairs["raw"],
            "pairs kept": pairs["kept"],
            "tokenizer": _describe_tokenizer(self.metrics_of("tokenizer")["tokenizer"]),
            "recipe": train["recipe"],
            "shape": Shape(**train["shape"]).describe() if "shape" in train else None,
            **_training_facts(train),
            "BLEU signature": self.scores["signature"]["bleu"],
        }

    def model_hash(self) -> str | None:
        """Return the hash of the final weights. Runs that differ only in decoding share it."""
        return self.record.md5(layout.FINAL / WEIGHTS)

    def curve(self) -> dict[str, list[float]]:
        """Return the columns of the validation curve, by name."""
        return read_columns(self.record.read(layout.CURVES["valid"]))

    def kept_share(self) -> float | None:
        """Return the share of the corpus's pairs that the filter kept."""
        pairs = self.metrics_of("filter")["pairs"]
        return pairs["kept"] / pairs["raw"]


class LanguageRun:
    """This is one model of a finished run of the language-model pipeline.

    It has the same interface as `TranslationRun`.
    """

    def __init__(self, project: Project, revision: str, model: str) -> None:
        self.record = Record(project, revision, layout.LM, model)
        self._model = model
        # Most of a mixture's variance over seeds comes from its GPT.
        self._trained_model = "gpt" if model == "mixture" else model

    @staticmethod
    def check(scoring: Scoring) -> None:
        """Raise if the user has given a scoring option that applies only to translations."""
        if scoring not in (Scoring(), Scoring(BITS_PER_BYTE.key)):
            raise UserError(
                "--documents, --ref, --tokenize and --metric are only for translations."
            )

    def settle_scoring(self, scoring: Scoring, name: str) -> Scoring:
        """Return `scoring` as it is, since a language model has only one metric."""
        return scoring

    def preparation(self, name: str) -> str:
        """Return `UNPREPARED`, since a language model is always scored on the text as it is."""
        return UNPREPARED

    def scored(self, name: str, scoring: Scoring) -> Scored:
        """Return the bits and bytes of each block of the held-out text `name`."""
        self.check(scoring)
        blocks = self._text_scores(name).blocks()
        split = self._text_metrics()[name]
        return Scored(split["fingerprint"], {BITS_PER_BYTE: blocks}, seen_share=_seen_share(split))

    def findings(self) -> list[Finding]:
        """Return a warning if much of the test text is also in the training text."""
        share = self.scored("test", Scoring()).seen_share
        text = f"{share:.0%} of the test text is also in the training text."
        return [Finding("test seen", text)] if share > MAX_SEEN_GAP else []

    def training_libraries(self) -> dict[str, str]:
        """Return the versions of the libraries that trained the model, by name."""
        train = self._training_metrics()
        return {} if train is None else _library_versions(train)

    def extra_sets(self) -> list[str]:
        """Return no names, since a language model has no extra test sets."""
        return []

    def perplexity(self, name: str) -> float:
        """Return the model's perplexity on the held-out text `name`."""
        return self._text_scores(name).figures()[PERPLEXITY.key]

    def facts(self) -> dict[str, object]:
        """Return facts that may differ between two runs, such as the number of tokens trained."""
        tokens = self.record.json(layout.LM_METRICS["tokens"])["tokens"]
        text = self._text_metrics()
        facts = {
            "characters in train": text["train"]["characters"],
            LEAK: f"{_seen_share(text['test']):.0%}",
            "tokenizer": _describe_tokenizer(tokens),
        }
        train = self._training_metrics()
        if train is not None:
            facts |= _training_facts(train)
        return facts

    def model_hash(self) -> str | None:
        """Return the hash of the model's folder. For a mixture, the GPT's folder is used."""
        return self.record.md5(layout.LM_MODELS / self._trained_model)

    def curve(self) -> dict[str, list[float]]:
        """Return the columns of the validation curve, or {} for the count-based n-gram model."""
        path = layout.LM_CURVES.get(self._trained_model)
        return read_columns(self.record.read(path)) if path else {}

    def kept_share(self) -> float | None:
        """Return None, since this pipeline has no filter."""
        return None

    def _text_scores(self, split: str) -> TextScores:
        if split not in HELD_OUT:
            raise UserError(f"A language model has no set {split}. It has valid and test.")
        return TextScores.read(self.record.read(scores_path(self._model, split)) or b"")

    def _text_metrics(self) -> dict[str, Any]:
        return self.record.json(layout.LM_METRICS["text"])["text"]

    def _training_metrics(self) -> dict[str, Any] | None:
        """Return the metrics of the model's training, or None for a count-based model."""
        path = layout.LM_METRICS.get(self._trained_model)
        return self.record.json(path)[self._trained_model]["train"] if path else None


Run = TranslationRun | LanguageRun


def parts_of(
    run: Run, whole: Scored, scoring: Scoring, with_extra_sets: bool = True
) -> dict[str, Scored]:
    """Return a run's results on each corpus within a set, and on each extra test set, by name.

    `whole` is the run's result on the whole set. It is split only if its lines come from several
    corpora.
    """
    parts = {}
    origins = sorted(set(whole.origins))
    if len(origins) > 1:
        for origin in origins:
            parts[origin] = whole.of_origins([origin])
    if with_extra_sets:
        for name in run.extra_sets():
            parts[f"set {name}"] = run.scored(name, scoring.for_other_sets())
    return parts


def confound_notes(runs: Sequence[Run]) -> list[str]:
    """Return a list with one sentence that names the confounds in which the runs differ, or []."""
    all_facts = [run.facts() for run in runs]
    differing = [name for name in CONFOUNDS if len({facts.get(name) for facts in all_facts}) > 1]
    torch_versions = [run.training_libraries().get("torch") for run in runs]
    if len({version for version in torch_versions if version}) > 1:
        differing.append("the version of torch")
    return [f"The runs differ in: {', '.join(differing)}."] if differing else []


def findings_by_arm(arms: Mapping[str, Sequence[Run]]) -> list[str]:
    """Return the runs' warnings as sentences.

    A kind of warning that every run has is reported once. Any other kind is reported once for each
    arm that has it.
    """
    # `by_kind[kind][arm]` has one text for each of the arm's runs that gave this kind of warning.
    by_kind: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for arm, runs in arms.items():
        for run in runs:
            findings = run.findings()
            for kind in dict.fromkeys(finding.kind for finding in findings):
                texts = [finding.text for finding in findings if finding.kind == kind]
                by_kind[kind][arm].append(" ".join(texts))

    run_count = sum(len(runs) for runs in arms.values())
    sentences = []
    for by_arm in by_kind.values():
        all_texts = [text for texts in by_arm.values() for text in texts]
        if len(all_texts) == run_count:
            example = "" if len(set(all_texts)) == 1 else f", as in {next(iter(by_arm))}"
            sentences.append(f"In every run{example}: {all_texts[0]}")
            continue
        for arm, texts in by_arm.items():
            seeds = f", with {len(texts)} of {len(arms[arm])} seeds" if len(arms[arm]) > 1 else ""
            sentences.append(f"In {arm}{seeds}: {texts[0]}")
    return sentences


def _seen_share(split: Mapping[str, Any]) -> float:
    """Return the share of a held-out text that is also in the training text.

    The share is measured in passages and in lines, and the larger figure is returned.
    """
    return max(split["in_train"], split["lines_in_train"])


def _describe_tokenizer(metrics: Mapping[str, Any]) -> str:
    return f"{metrics['pieces']:,} pieces, {metrics['fingerprint']}"


def _library_versions(metrics: Mapping[str, Any]) -> dict[str, str]:
    """Return the versions by name, from a stage's list of entries such as "torch 2.13.0"."""
    return dict(entry.split() for entry in metrics.get("libraries", ()))


def _training_facts(train: dict[str, Any]) -> dict[str, object]:
    facts = {
        "tokens trained": min(train["tokens"], train["budget"]),
        "updates": train["steps"],
        "dropped updates": train.get("dropped_updates"),
    }
    for key in ("parameters", "ended", "device", "processes", "precision"):
        facts[key] = train.get(key)
    return facts
