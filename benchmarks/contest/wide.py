"""What users call, on a small and a large input each, and beside an earlier revision."""

import gzip
import subprocess
import tarfile
from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any

from contest.ours import Ours
from tamis.common.files import read_json
from tamis.project.template import switch

STAGES = """source download repair noise score filter reverse synthesize
tokenizer encode train average evaluate report"""
LANGUAGES = "--src=en", "--tgt=fr"
# It prints the seconds of a call, with the model loaded.
TRANSLATOR = """
import sys, time
from tamis.api import Translator
translator, lines = Translator(), open(sys.argv[1], encoding="utf-8").read().splitlines()
translator.translate(lines[:100])
started = time.perf_counter()
translator.translate(lines)
print(time.perf_counter() - started)
"""

Figures = Iterator[tuple[str, float]]


def survey(
    part: Callable[["Cases"], Figures],
    data: Path,
    folder: Path,
    before: str | None,
    settings: dict[str, Any],
) -> dict[str, Any]:
    """Time each case once for each revision. The revisions take turns, case by case."""
    folder.mkdir()
    libraries: dict[str, Path | None] = {"now": None}
    if before:
        archive = subprocess.check_output(["git", "archive", before])
        with tarfile.open(fileobj=BytesIO(archive)) as files:
            files.extractall(folder / "revision", filter="data")
        libraries["before"] = folder / "revision/src"
    cases = (part(Cases(data, folder / n, library, settings)) for n, library in libraries.items())
    figures = {}
    for taken in zip(*cases, strict=True):
        names, values = zip(*taken, strict=True)
        figures[names[0]] = dict(zip(libraries, values, strict=True))
        print(names[0], figures[names[0]], flush=True)
    return figures


class Cases:
    def __init__(
        self, data: Path, folder: Path, library: Path | None, settings: dict[str, Any]
    ) -> None:
        self._folder, self._library, self._settings = folder, library, settings
        self._data, self._news = data, data / "newstest"
        folder.mkdir()
        for language in ("en", "fr"):
            with gzip.open(data / f"europarl/train.{language}.gz") as lines:
                head = b"".join(islice(lines, settings["small_pairs"]))
            (folder / f"small.{language}").write_bytes(head)

    def wide(self) -> Figures:
        held_out = f"--valid={self._news}/newstest2013", f"--test={self._news}/newstest2014"
        large = self._project(
            "large", *LANGUAGES, f"--train={self._data}/europarl/train", *held_out
        )
        yield from self._stages(self._small())
        yield from self._stages(large)
        yield from self._commands(large)

    def studies(self) -> Figures:
        yield from self._study("small", self._small())
        yield from self._study("demo", self._project("demo"))
        yield from self._language_models()

    def _small(self) -> Ours:
        return self._project("small", *LANGUAGES, f"--train={self._folder}/small")

    def _project(self, name: str, *options: str) -> Ours:
        project = Ours.create(self._folder / name, *options, library=self._library)
        project.set(self._settings.get(name, {}))
        return project

    def _stages(self, project: Ours) -> Figures:
        size, total = project.root.name, 0.0
        for stage in STAGES.split():
            is_known = (project.root / f"stages/{stage}.py").exists()  # to that revision
            total += (seconds := project.run("python", "-m", f"stages.{stage}") if is_known else 0)
            yield f"{stage}, {size}", seconds
        yield f"all stages, {size}", total
        scores = read_json(project.root / "metrics/eval.json")
        yield from ((f"{split} BLEU, {size}", scores[split]["bleu"]) for split in ("valid", "test"))

    def _commands(self, project: Ours) -> Figures:
        def head(source: Path, lines: int) -> str:
            path = self._folder / f"{lines}-{source.name}"
            path.write_bytes(b"".join(source.read_bytes().splitlines(keepends=True)[:lines]))
            return str(path)

        for lines in (1, 3000):
            text = head(self._news / "newstest2014.en", lines)
            yield f"translate, {lines} lines", project.run("tamis", "translate", text)
            project.run("python", "-c", TRANSLATOR, text)
            yield (
                f"Translator, {lines} lines",
                float((project.root / "log.txt").read_text().split()[-1]),
            )
        for size, corpus in (
            ("small", self._folder / "small"),
            ("large", self._data / "europarl/train"),
        ):
            yield f"audit, {size}", project.run("tamis", "audit", str(corpus), *LANGUAGES)
        found = project.root / "models/translations"
        (found / "edited.txt").write_bytes((found / "test.txt").read_bytes().replace(b" le ", b" "))
        for lines in (100, 3000):
            a, b, ref = (
                head(found / f"{n}.txt", lines) for n in ("test", "edited", "test.reference")
            )
            command = "tamis", "compare", a, b, f"--ref={ref}", "--lang=fr"
            yield f"compare, {lines} lines", project.run(*command)
        (found / "edited.txt").unlink()

    def _study(self, name: str, project: Ours) -> Figures:
        seeds = f"--seeds={self._settings['seeds'][name]}"
        yield f"study, {name}", project.run("tamis", "study", "-Sfilter.preset=loose,strict", seeds)

    def _language_models(self) -> Figures:
        project = self._project("lm")
        switch(project.root, "lm", on=True)
        yield "make lm", project.run("dvc", "repro", "stages/lm/dvc.yaml")
        (self._folder / "line.txt").write_text("To be, or not to be.\n")
        for size, text in (
            ("1 line", self._folder / "line.txt"),
            ("3000 lines", self._news / "newstest2014.en"),
        ):
            yield f"perplexity, {size}", project.run("tamis", "perplexity", str(text))
        for tokens in (10, 1000):
            options = "--seed=1", f"--max-tokens={tokens}"
            yield f"generate, {tokens} tokens", project.run("tamis", "generate", "KING", *options)
