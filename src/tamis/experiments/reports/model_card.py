"""Write an exported model's README. It gets published, so it must show no corpus text or folder."""

import json
from collections.abc import Mapping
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

UNKNOWN_RUN_NOTE = (
    "The model is not from the last run of the project in which it was exported, so its data, "
    "settings and scores are not known here."
)
# The examples of use are listed by the library that the model is exported for.
USE_TRANSLATOR = {
    "tamis": 'echo "A sentence." | tamis translate --model OWNER/NAME',
    "transformers": """from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained("OWNER/NAME")
model = AutoModelForSeq2SeqLM.from_pretrained("OWNER/NAME")
[ids] = model.generate(**tokenizer("A sentence.", return_tensors="pt"))
print(tokenizer.decode(ids, skip_special_tokens=True))""",
}
PREPARATION_NOTE = (
    "Tamis prepares text for this model, and checks what it writes. Without that, placeholders, "
    "tags, addresses, codes and numbers may be damaged, a line in capitals comes out as nonsense, "
    "and a line of several sentences may lose some. `tamis.api.Preparation` does the same around "
    "any program that runs the model."
)
CTRANSLATE2_CARD = f"""# A translation model for CTranslate2

{PREPARATION_NOTE}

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
    """Return a translator's model card, and whether the run that made the model was found."""
    document = Document(f"Translation from {config.src} to {config.tgt}")
    if library != "tamis":
        document.blocks.append(Text(PREPARATION_NOTE.replace("`", "")))
    if config.domains:
        document.blocks.append(Text(f"It knows the domains {', '.join(config.domains)}."))
    record = _find_run(folder, layout.TRANSLATION, "evaluate", layout.FINAL)
    if record:
        _add_translation_run(document, record)
    languages = [base_language(code) for code in (config.src, config.tgt)]
    metadata = {"pipeline_tag": "translation", "language": languages}
    return _card_text(document, record, metadata, library, USE_TRANSLATOR), bool(record)


def _add_translation_run(document: Document, record: Record) -> None:
    """Append the sections on a run's scores, data and training."""
    scores = record.json(layout.METRICS["eval"])
    filtering = record.json(layout.METRICS["filter"])
    signatures = Table(["Score", "Signature"], list(scores["signature"].items()))
    document.section("Scores", *score_blocks(record.json), signatures)
    data = {
        "corpus": record.json(layout.METRICS["corpus"])["corpus"],
        "pairs": filtering["pairs"],
        "dropped": {reason: count for reason, count in filtering["dropped"].items() if count},
    }
    document.section("Data and filters", listing(data))
    train = record.json(layout.METRICS["train"])["train"]
    document.section("Training", listing({"train": train}))


def language_model_card(folder: Path, library: str) -> tuple[str, bool]:
    """Return a language model's card, and whether the run that made the model was found."""
    document = Document("A language model")
    record = None
    for name in NAMES:
        record = _find_run(folder, layout.LM, "report", layout.LM_MODELS / name)
        if record:
            scores = record.json(layout.LM_RANKING)[name]
            document.title += f": {name}"
            document.section("Scores", scores_table("Set", scores))
            document.section("Data", listing(record.json(layout.LM_METRICS["text"])))
            break
    metadata = {"pipeline_tag": "text-generation"}
    return _card_text(document, record, metadata, library, USE_LANGUAGE_MODEL), bool(record)


def _find_run(folder: Path, pipeline: Pipeline, stage: str, output: Path) -> Record | None:
    """Return the record of the run that made the model in `folder`, or None if none is found.

    The runs of HEAD and of the workspace are tried. A run matches if its output folder `output` has
    the same config and weights.
    """
    weights = [path for path in folder.rglob("*") if path.suffix == ".safetensors"]
    files = [folder / CONFIG, *weights]
    for revision in ("HEAD", WORKSPACE):
        with suppress(UserError):
            record = Record(Project(), revision, pipeline, stage)
            hashes = {path.relative_to(folder): file_md5(path) for path in files}
            if all(record.md5(output / name) == md5 for name, md5 in hashes.items()):
                return record
    return None


def _card_text(
    document: Document,
    record: Record | None,
    metadata: dict[str, Any],
    library: str,
    examples: dict[str, str],
) -> str:
    """Return the whole model card as Markdown.

    It has YAML front matter, a note on the model's run, `document`, the settings, and examples of
    use.
    """
    if record is None:
        origin = UNKNOWN_RUN_NOTE
    elif record.commit:
        origin = f"Its run is commit {record.commit}."
    else:
        origin = "Its run was not committed."
    document.blocks.insert(0, Text(f"It was exported by Tamis {version('tamis')}. {origin}"))
    if record:
        document.section("Settings", listing(_public_settings(effective_settings(record.params))))

    metadata = {**metadata, "library_name": library, "tags": ["tamis"]}
    front_matter = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items())
    parts = [
        f"---\n{front_matter}---",
        document.as_markdown(),
        "### Use",
        f"```sh\n{examples['tamis']}\n```",
    ]
    if library != "tamis":
        parts.append(f"```python\n{examples[library]}\n```")
    return "\n\n".join(parts) + "\n"


def _public_settings(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the settings without the user's folders, which a published card must not show."""
    public = {}
    for key, value in settings.items():
        is_path = any(mark is IsPath for _, mark in marks_of(key))
        public[key] = _without_folders(value) if is_path else value
    return public


def _without_folders(value: Any) -> Any:
    """Cut each path in a value down to its file name. A model's name on the Hub stays whole."""
    if isinstance(value, list):
        return [_without_folders(child) for child in value]
    if isinstance(value, dict):
        return {key: _without_folders(child) for key, child in value.items()}
    is_path = isinstance(value, str) and not is_hub_name(value, Path())
    return PurePath(value).name if is_path else value
