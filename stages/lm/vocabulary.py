"""Try several sizes of vocabulary, and name the one that compresses best."""

from tamis.bounds import Seed
from tamis.pipeline.language import METRICS, read_split
from tamis.pipeline.params import Params
from tamis.pipeline.stage import run_stage
from tamis.progress import Progress, say
from tamis.storage import write_csv, write_json
from tamis.tokens.settings import FittingSettings, Sweep
from tamis.tokens.text_fitting import fit_text_tokenizer, sweep_row


def main(params: Params) -> None:
    settings = params.get("lm.tokenizer", FittingSettings)
    sizes, seed = sorted(set(params.get("lm.sweep", Sweep))), params.get("lm.corpus.seed", Seed)
    train, valid, rows = read_split("train"), read_split("valid"), []
    with Progress("Fitting tokenizers", len(sizes)) as progress:
        for merges in sizes:
            tokenizer = fit_text_tokenizer(train, merges, settings, seed)
            rows.append({"merges": merges} | sweep_row(tokenizer, train, valid))
            progress.advance(1)
    best = min(rows, key=lambda row: row["criterion"])
    write_csv(METRICS / "vocabulary.csv", rows)
    figures = {"best_merges": best["merges"], "best_pieces": best["pieces"]}
    write_json(METRICS / "vocabulary.json", {"vocabulary": figures})
    say(f"By valid² / train tokens a word, the best size is {best['merges']:,} merges.")


if __name__ == "__main__":
    run_stage(main)
