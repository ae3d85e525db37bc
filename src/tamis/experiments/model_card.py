"""The README of an exported model. It is made to be published, so it has no corpus text or path."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import Any

from tamis.errors import UserError
from tamis.experiments.documents import Document, Table, Text
from tamis.experiments.effective import as_written, effective_settings
from tamis.experiments.records import WORKSPACE, Project, Record
from tamis.hub_models import is_hub_name
from tamis.language.folder import MODELS, NAMES
from tamis.model_config import CONFIG, ModelConfig
from tamis.storage import file_md5, flatten
from tamis.text import base_language

PATH_KEYS = (
    *("corpus.files.train", "corpus.files.valid", "corpus.files.test", "corpus.extra_tests."),
    *("score.in_domain", "score.encoder", "corpus.hub.name", "tokenizer.file"),
    *("train.init", "gpt.init"),
)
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
    if config.domains:
        document.blocks.append(Text(f"It knows the domains {', '.join(config.domains)}."))
    if record := _run_behind(folder, "dvc.lock", "evaluate", "models/final"):
        scores, counts = record.json("metrics/eval.json"), record.json("metrics/filter.json")
        sets = {name: scores[name] for name in ("valid", "test")} | scores.get("extra", {})
        signatures = Table(["Score", "sacreBLEU's signature"], list(scores["signature"].items()))
        columns = ["bleu", "chrf", "perplexity", "bits_per_byte"]
        document.section("Scores", _scores(sets, columns), signatures)
        dropped = {reason: count for reason, count in counts["dropped"].items() if count}
        figures = record.json("metrics/corpus.json") | {
            "pairs": counts["pairs"],
            "dropped": dropped,
        }
        document.section("Data and filters", _listing(figures))
        document.section("Training", _listing(record.json("metrics/train.json")))
    languages = [base_language(code) for code in (config.src, config.tgt)]
    metadata = {"pipeline_tag": "translation", "language": languages}
    return _finish(document, record, metadata, library, USE_TRANSLATOR), bool(record)


def language_model_card(folder: Path, library: str) -> tuple[str, bool]:
    document, record = Document("A language model"), None
    for name in NAMES:
        if record := _run_behind(folder, "stages/lm/dvc.lock", "report", f"{MODELS}/{name}"):
            scores = record.json("metrics/lm.json")[name]
            document.title += f": {name}"
            document.section("Scores", _scores(scores, ["perplexity", "bits_per_byte"]))
            document.section("Data", _listing(record.json("metrics/lm/text.json")))
            break
    metadata = {"pipeline_tag": "text-generation"}
    return _finish(document, record, metadata, library, USE_LANGUAGE_MODEL), bool(record)


def _run_behind(folder: Path, lock: str, stage: str, output: str) -> Record | None:
    """The last commit's run or else the workspace's, if it made these very files."""
    files = [path for path in folder.rglob("*") if path.suffix == ".safetensors"]
    for revision in ("HEAD", WORKSPACE):
        with suppress(UserError):
            record = Record(Project(), revision, lock, stage)
            if all(
                record.md5_within(output, path.relative_to(folder).as_posix()) == file_md5(path)
                for path in (folder / CONFIG, *files)
            ):
                return record
    return None


def _finish(
    document: Document,
    record: Record | None,
    metadata: Mapping[str, object],
    library: str,
    uses: Mapping[str, str],
) -> str:
    origin = f"It was exported by Tamis {version('tamis')}. "
    if record:
        document.section("Settings", _listing(dict(_public(effective_settings(record.params)))))
        origin += (
            f"Its run is commit {record.commit}." if record.commit else "Its run was not committed."
        )
    document.blocks.insert(0, Text(origin if record else origin + UNKNOWN))
    metadata = {**metadata, "library_name": library, "tags": ["tamis"]}
    header = "".join(f"{key}: {json.dumps(value)}\n" for key, value in metadata.items())
    examples = [f"```sh\n{uses['tamis']}\n```"]
    examples += [f"```python\n{uses[library]}\n```"] * (library != "tamis")
    return "\n\n".join([f"---\n{header}---", document.as_markdown(), "### Use", *examples]) + "\n"


def _public(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        yield key, _last_names(value) if key.removeprefix("lm.").startswith(PATH_KEYS) else value


def _last_names(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_last_names, value))
    if isinstance(value, dict):
        return {key: _last_names(own) for key, own in value.items()}
    is_path = isinstance(value, str) and not is_hub_name(value, Path())
    return PurePath(value).name if is_path else value


def _scores(sets: Mapping[str, Mapping[str, object]], columns: list[str]) -> Table:
    rows = [[name, *(str(own[column]) for column in columns)] for name, own in sets.items()]
    return Table(["Set", *columns], rows, range(1, len(columns) + 1))


def _listing(tree: Mapping[str, Any]) -> Table:
    return Table(["Key", "Value"], [[key, as_written(own)] for key, own in flatten(tree).items()])
