"""The README of an exported model. It is made to be published, so it has no corpus text or path."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from tamis.common.files import file_md5
from tamis.common.settings import IsPath
from tamis.errors import UserError
from tamis.experiments.records import WORKSPACE, Project, Record
from tamis.experiments.reports.documents import Document, Table, Text, listing
from tamis.experiments.reports.scores import score_blocks, scores_table
from tamis.lm.folder import NAMES
from tamis.models.folder import CONFIG
from tamis.models.hub import is_hub_name
from tamis.pipeline import layout
from tamis.pipeline.layout import Pipeline
from tamis.project.schema import effective_settings, marks_of
from tamis.text.languages import base_language
from tamis.translation.native.config import ModelConfig

UNKNOWN = (
    "The model is not from the last run of the project in which it was exported, so its data, "
    "settings and scores are not known here."
)
USE_TRANSLATOR = {
    "tamis": 'echo "A sentence." | tamis translate --model OWNER/NAME',
    "transformers": """from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("OWNER/NAME")
model = AutoModelForSeq2SeqLM.from_pretrained("OWNER/NAME")
[ids] = model.generate(**tokenizer("A sentence.", return_tensors="pt"))
print(tokenizer.decode(ids, skip_special_tokens=True))""",
}
UNPREPARED = (
    "Tamis prepares text for this model, and checks what it writes. Without that, placeholders, "
    "tags, addresses, codes and numbers may be damaged, a line in capitals comes out as nonsense, "
    "and a line of several sentences may lose some. `tamis.api.Preparation` does the same around "
    "any program that runs the model."
)
CTRANSLATE2_CARD = f"""# A translation model for CTranslate2

{UNPREPARED}

```python
import ctranslate2, sentencepiece
from tamis.api import Preparation

folder = "."  # the one with this file
pieces = sentencepiece.SentencePieceProcessor(folder + "/tokenizer.model")
translator = ctranslate2.Translator(folder)


def model(sentences):
    results = translator.translate_batch(pieces.encode(sentences, out_type=str))
    return [pieces.decode(result.hypotheses[0]) for result in results]


print(Preparation(folder).translate(["Open %(name)s. It has 3 pages."], model))
```
"""
USE_LANGUAGE_MODEL = {
    "tamis": 'tamis generate --model OWNER/NAME "A prompt"',
    "transformers": """from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("OWNER/NAME")
model = AutoModelForCausalLM.from_pretrained("OWNER/NAME")
[ids] = model.generate(**tokenizer("A prompt", return_tensors="pt"), max_new_tokens=40)
print(tokenizer.decode(ids, skip_special_tokens=True))""",
}


def translator_card(folder: Path, config: ModelConfig, library: str) -> tuple[str, bool]:
    """The card, and whether the run that made the model was found."""
    document = Document(f"Translation from {config.src} to {config.tgt}")
    document.blocks += [Text(UNPREPARED.replace("`", ""))] * (library != "tamis")
    if config.domains:
        document.blocks.append(Text(f"It knows the domains {', '.join(config.domains)}."))
    if record := _run_behind(folder, layout.TRANSLATION, "evaluate", layout.FINAL):
        scores, counts = (record.json(layout.METRICS[name]) for name in ("eval", "filter"))
        signatures = Table(["Score", "Signature"], list(scores["signature"].items()))
        document.section("Scores", *score_blocks(record.json), signatures)
        dropped = {reason: count for reason, count in counts["dropped"].items() if count}
        figures = {"corpus": record.json(layout.METRICS["corpus"])["corpus"]}
        figures |= {"pairs": counts["pairs"], "dropped": dropped}
        document.section("Data and filters", listing(figures))
        document.section(
            "Training", listing({"train": record.json(layout.METRICS["train"])["train"]})
        )
    languages = [base_language(code) for code in (config.src, config.tgt)]
    metadata = {"pipeline_tag": "translation", "language": languages}
    return _finish(document, record, metadata, library, USE_TRANSLATOR), bool(record)


def language_model_card(folder: Path, library: str) -> tuple[str, bool]:
    document, record = Document("A language model"), None
    for name in NAMES:
        if record := _run_behind(folder, layout.LM, "report", layout.LM_MODELS / name):
            scores = record.json(layout.LM_RANKING)[name]
            document.title += f": {name}"
            document.section("Scores", scores_table("Set", scores))
            document.section("Data", listing(record.json(layout.LM_METRICS["text"])))
            break
    metadata = {"pipeline_tag": "text-generation"}
    return _finish(document, record, metadata, library, USE_LANGUAGE_MODEL), bool(record)


def _run_behind(folder: Path, pipeline: Pipeline, stage: str, output: Path) -> Record | None:
    """The last commit's run or else the workspace's, if it made these very files."""
    files = [path for path in folder.rglob("*") if path.suffix == ".safetensors"]
    for revision in ("HEAD", WORKSPACE):
        with suppress(UserError):
            record = Record(Project(), revision, pipeline, stage)
            hashes = {
                path.relative_to(folder): file_md5(path) for path in (folder / CONFIG, *files)
            }
            if all(record.md5(output / name) == md5 for name, md5 in hashes.items()):
                return record
    return None


def _finish(
    document: Document,
    record: Record | None,
    metadata: dict[str, Any],
    library: str,
    uses: dict[str, str],
) -> str:
    origin = f"It was exported by Tamis {version('tamis')}. "
    if record:
        document.section("Settings", listing(dict(_public(effective_settings(record.params)))))
        origin += "Its run " + (
            f"is commit {record.commit}." if record.commit else "was not committed."
        )
    document.blocks.insert(0, Text(origin if record else origin + UNKNOWN))
    metadata = {**metadata, "library_name": library, "tags": ["tamis"]}
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items())
    examples = [f"```sh\n{uses['tamis']}\n```"]
    examples += [f"```python\n{uses[library]}\n```"] * (library != "tamis")
    return "\n\n".join([f"---\n{header}---", document.as_markdown(), "### Use", *examples]) + "\n"


def _public(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield key, _last_names(value) if any(mark is IsPath for _, mark in marks_of(key)) else value


def _last_names(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_last_names, value))
    if isinstance(value, dict):
        return {key: _last_names(child) for key, child in value.items()}
    is_path = isinstance(value, str) and not is_hub_name(value, Path())
    return PurePath(value).name if is_path else value
