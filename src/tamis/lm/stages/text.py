"""Settle train, valid and test, fit the tokenizer that all models share, and encode them."""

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
from tamis.lm.texts import SPLITS, read_text_source
from tamis.lm.tokenizer import loses_nothing, read_tokenizer
from tamis.models.folder import reading
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root


def settle_text(params: Params) -> None:
    corpus = params.get("lm.corpus", TextCorpusSettings)
    given = read_text_source(text_source(params), project_root())
    TEXTS.checked(params)
    splits = settle_text_splits(given, corpus.held_out_share, corpus.seed)
    if params.get("lm.lowercase", bool):
        splits = {split: list(map(str.lower, text)) for split, text in splits.items()}
    leaks, metrics = overlaps(splits), {}
    for split in SPLITS:
        text = splits[split]
        write_json(layout.LM_TEXT / f"{split}.json", text)
        facts: dict[str, object] = {"documents": len(text), "characters": sum(map(len, text))}
        if split in leaks:
            facts |= leaks[split]
            facts["fingerprint"] = fingerprint(json.dumps(text).encode())
        leak = f"; {facts['in_train']:.1%} of its passages are in train" if split in leaks else ""
        say(f"{split}: {facts['characters']:,} characters{leak}")
        metrics[split] = facts
    write_json(layout.LM_METRICS["text"], {"text": metrics})


def encode_text(params: Params) -> None:
    texts = {split: read_split(split) for split in SPLITS}
    if ready := READY_TOKENIZER.checked(params):
        with reading(ready):
            tokenizer = read_tokenizer(ready)
    else:
        settings = params.get("lm.tokenizer", TextTokenizerSettings)
        seed = params.get("lm.corpus.seed", Seed)
        tokenizer = fit_text_tokenizer(texts["train"], settings.merges_in_use, settings, seed)
    if not loses_nothing(tokenizer):
        raise UserError("The tokenizer changes the text. Name a language model's own tokenizer.")
    splits = {split: list(map(tokenizer.encode, text)) for split, text in texts.items()}
    EncodedText(tokenizer, splits).write()
    pieces = len(tokenizer.token_bytes)
    token_stats = {s: asdict(TokenStats.of(sum(map(len, splits[s])), texts[s])) for s in SPLITS}
    facts = {"pieces": pieces, "fingerprint": fingerprint(tokenizer.serialized)}
    write_json(layout.LM_METRICS["tokens"], {"tokens": facts | token_stats})
    say(f"{pieces:,} pieces, and {token_stats['valid']['tokens_per_word']:.2f} a word on valid.")


def sweep_vocabulary(params: Params) -> None:
    settings = params.get("lm.tokenizer", FittingSettings)
    sizes, seed = sorted(set(params.get("lm.sweep", Sweep))), params.get("lm.corpus.seed", Seed)
    train, valid, rows = read_split("train"), read_split("valid"), []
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
