"""Fit the tokenizer that all models share, and encode the text."""

from dataclasses import asdict

from tamis.bounds import Seed
from tamis.corpus.texts import SPLITS
from tamis.errors import UserError
from tamis.model_config import reading
from tamis.pipeline.language import METRICS, EncodedText, check_stamp, read_split, ready_tokenizer
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.progress import say
from tamis.storage import fingerprint, write_json
from tamis.tokens.settings import TextTokenizerSettings
from tamis.tokens.text import loses_nothing, read_tokenizer
from tamis.tokens.text_fitting import Cutting, fit_text_tokenizer


def main(params: Params) -> None:
    texts = {split: read_split(split) for split in SPLITS}
    if ready := ready_tokenizer(params):
        with reading(ready):
            tokenizer = read_tokenizer(ready)
        check_stamp(params, "ready-tokenizer")
    else:
        settings = params.get("lm.tokenizer", TextTokenizerSettings)
        seed = params.get("lm.corpus.seed", Seed)
        tokenizer = fit_text_tokenizer(texts["train"], settings.merges_in_use, settings, seed)
    if not loses_nothing(tokenizer):
        raise UserError("The tokenizer changes the text. Name a language model's own tokenizer.")
    splits = {split: list(map(tokenizer.encode, text)) for split, text in texts.items()}
    EncodedText(tokenizer, splits).write()
    pieces = len(tokenizer.token_bytes)
    cuttings = {s: asdict(Cutting.of(sum(map(len, splits[s])), texts[s])) for s in SPLITS}
    facts = {"pieces": pieces, "fingerprint": fingerprint(tokenizer.serialized)}
    write_json(METRICS / "tokens.json", {"tokens": facts | cuttings})
    say(f"{pieces:,} pieces, and {cuttings['valid']['tokens_per_word']:.2f} a word on valid.")


if __name__ == "__main__":
    run_stage(main)
