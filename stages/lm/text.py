"""Read the text, settle train, valid and test, and measure how far they overlap."""

import json

from tamis.corpus.text_splits import overlaps, settle_text_splits
from tamis.corpus.texts import SPLITS, TextCorpusSettings, read_text_source
from tamis.pipeline.language import METRICS, TEXT, check_stamp, text_source
from tamis.pipeline.params import Params
from tamis.pipeline.stage import project_root, run_stage
from tamis.progress import say
from tamis.storage import fingerprint, write_json


def main(params: Params) -> None:
    corpus = params.get("lm.corpus", TextCorpusSettings)
    given = read_text_source(text_source(params), project_root())
    check_stamp(params, "user-files")
    splits = settle_text_splits(given, corpus.held_out_share, corpus.seed)
    if params.get("lm.lowercase", bool):
        splits = {split: list(map(str.lower, text)) for split, text in splits.items()}
    leaks, metrics = overlaps(splits), {}
    for split in SPLITS:
        text = splits[split]
        write_json(TEXT / f"{split}.json", text)
        own: dict[str, object] = {"documents": len(text), "characters": sum(map(len, text))}
        if split in leaks:
            own |= leaks[split]
            own["fingerprint"] = fingerprint(json.dumps(text).encode())
        leak = f"; {own['in_train']:.1%} of its passages are in train" if split in leaks else ""
        say(f"{split}: {own['characters']:,} characters{leak}")
        metrics[split] = own
    write_json(METRICS / "text.json", {"text": metrics})


if __name__ == "__main__":
    run_stage(main)
