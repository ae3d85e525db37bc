"""Run in CTranslate2's own environment: a job as JSON in, its seconds and translations out."""

import json
import sys
import time

import ctranslate2
import sentencepiece


def main() -> None:
    job = json.load(sys.stdin)
    pieces = sentencepiece.SentencePieceProcessor(f"{job['model']}/tokenizer.model")
    translator = ctranslate2.Translator(job["model"], **job["threads"])

    def translate(sources: list[str]) -> list[str]:
        found = translator.translate_batch(pieces.encode(sources, out_type=str), **job["search"])
        return [pieces.decode(result.hypotheses[0]) for result in found]

    translate(job["sources"][:100])
    started = time.perf_counter()
    translations = translate(job["sources"])
    json.dump({"seconds": time.perf_counter() - started, "translations": translations}, sys.stdout)


if __name__ == "__main__":
    main()
