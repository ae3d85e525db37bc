"""Split a text into train, valid and test, fit the shared tokenizer, and encode the splits."""

import json
from dataclasses import asdict

from tamis.common.files import fingerprint, write_csv, write_json
from tamis.common.progress import Progress, say
from tamis.common.settings import Seed
from tamis.errors import UserError
from tamis.lm.encoded import EncodedText, read_split
from tamis.lm.fitting import TokenStats, fit_text_tokenizer, sweep_row
from tamis.lm.inputs import READY_TOKENIZER, TEXTS, text_source
from tamis.lm.settings import FittingSettings, Sweep, TextCorpusSettings, TextTokenizerSettings
from tamis.lm.splits import overlaps, settle_text_splits
from tamis.lm.texts import SPLITS, Text, read_text_source
from tamis.lm.tokenizer import TextTokenizer, loses_nothing, read_tokenizer
from tamis.models.folder import reading
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root


def settle_text(params: Params) -> None:
    """Run the stage `text`: read the source, and write train, valid and test with their sizes."""
    corpus = params.get("lm.corpus", TextCorpusSettings)
    source_splits = read_text_source(text_source(params), project_root())
    TEXTS.checked(params)
    splits = settle_text_splits(source_splits, corpus.held_out_share, corpus.seed)
    if params.get("lm.lowercase", bool):
        splits = {split: [document.lower() for document in text] for split, text in splits.items()}

    leaks = overlaps(splits)
    metrics = {}
    for split in SPLITS:
        text = splits[split]
        write_json(layout.LM_TEXT / f"{split}.json", text)
        characters = sum(map(len, text))
        facts: dict[str, object] = {"documents": len(text), "characters": characters}
        summary = f"{split}: {characters:,} characters"
        if split in leaks:
            facts |= leaks[split]
            facts["fingerprint"] = fingerprint(json.dumps(text).encode())
            summary += f"; {leaks[split]['in_train']:.1%} of its passages are in train"
        say(summary)
        metrics[split] = facts
    write_json(layout.LM_METRICS["text"], {"text": metrics})


def encode_text(params: Params) -> None:
    """Run the stage `tokens`: fit or load the tokenizer, and write each split's token ids."""
    texts = {split: read_split(split) for split in SPLITS}
    tokenizer = _choose_tokenizer(params, texts["train"])
    if not loses_nothing(tokenizer):
        raise UserError("The tokenizer changes the text. Name a language model's own tokenizer.")
    splits = {
        split: [tokenizer.encode(document) for document in text] for split, text in texts.items()
    }
    EncodedText(tokenizer, splits).write()

    pieces = len(tokenizer.token_bytes)
    stats = {}
    for split in SPLITS:
        tokens = sum(map(len, splits[split]))
        stats[split] = asdict(TokenStats.of(tokens, texts[split]))
    facts = {"pieces": pieces, "fingerprint": fingerprint(tokenizer.serialized)}
    write_json(layout.LM_METRICS["tokens"], {"tokens": facts | stats})
    say(f"{pieces:,} pieces, and {stats['valid']['tokens_per_word']:.2f} a word on valid.")


def _choose_tokenizer(params: Params, train: Text) -> TextTokenizer:
    """Load the ready tokenizer if the params name one, or else fit one on the training text."""
    if ready_file := READY_TOKENIZER.checked(params):
        with reading(ready_file):
            return read_tokenizer(ready_file)
    settings = params.get("lm.tokenizer", TextTokenizerSettings)
    seed = params.get("lm.corpus.seed", Seed)
    return fit_text_tokenizer(train, settings.merges_in_use, settings, seed)


def sweep_vocabulary(params: Params) -> None:
    """Run the stage `vocabulary`: fit a tokenizer of each size in `lm.sweep`, and compare them."""
    settings = params.get("lm.tokenizer", FittingSettings)
    sizes = sorted(set(params.get("lm.sweep", Sweep)))
    seed = params.get("lm.corpus.seed", Seed)
    train = read_split("train")
    valid = read_split("valid")

    rows = []
    with Progress("Fitting tokenizers", len(sizes)) as progress:
        for merges in sizes:
            tokenizer = fit_text_tokenizer(train, merges, settings, seed)
            rows.append({"merges": merges} | sweep_row(tokenizer, train, valid))
            progress.advance(1)

    best = min(rows, key=lambda row: row["criterion"])
    write_csv(layout.LM_SWEEP, rows)
    figures = {"best_merges": best["merges"], "best_pieces": best["pieces"]}
    write_json(layout.LM_METRICS["vocabulary"], {"vocabulary": figures})
    say(f"By valid² / train tokens a word, the best size is {best['merges']:,} merges.")
