"""eole, on the pieces of the very pairs that Tamis trains on."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor

from contest.ours import Ours
from contest.peers import bleu, installed
from contest.timing import seconds_for
from tamis.common.files import write_json, write_lines
from tamis.corpus.tables import read_table
from tamis.models.settings import Shape
from tamis.text.tidying import tidy
from tamis.tokens.tokenizer import EOS

TABLES = {"train": "clean/train", "valid": "raw/valid", "test": "raw/test"}
DTYPES = {"float32": "fp32", "bfloat16": "bf16"}
# Its own counts leave padding out, and have the end of each sentence, as ours do.
REPORT = re.compile(r"Step .* bsz: +\d+/ *(\d+)/ *\d+; +\d+/ *(\d+) tok/s")


class Eole:
    def __init__(self, folder: Path, ours: Ours, settings: dict[str, Any]) -> None:
        self._folder, self._settings = folder, settings
        self._program = installed("eole", settings["requirements"]) / "eole"
        self._tables = {
            n: read_table(ours.root / f"data/{table_name}.parquet")
            for n, table_name in TABLES.items()
        }
        self._pieces = pieces = SentencePieceProcessor(model_proto=ours.tokenizer.serialized)
        for split, table in self._tables.items():
            for side in ("src", "tgt"):
                cut = pieces.encode(table[side].to_list(), out_type=str)
                write_lines(folder / f"{split}.{side}", map(" ".join, cut))
        names = map(pieces.id_to_piece, range(EOS + 1, len(pieces)))
        write_lines(folder / "vocabulary", (f"{name}\t1" for name in names))

    def tokens_a_second(self, shape: Shape, precision: str, untimed: int, timed: int) -> float:
        """Return eole's training speed. `timed` updates must be a multiple of `untimed` ones."""
        recipe = {"train_steps": untimed + timed}
        _, reports = self._train(shape, precision, 1, recipe, untimed)
        tokens, seconds = zip(*((size, size / rate) for size, rate in reports[1:]), strict=True)
        return sum(tokens) / sum(seconds)

    def train(
        self, shape: Shape, precision: str, seed: int, recipe: dict[str, Any]
    ) -> dict[str, float]:
        steps = recipe["train_steps"]
        seconds, [(size, _)] = self._train(shape, precision, seed, recipe, steps)
        scores = {f"{split}_bleu": self._bleu(split) for split in ("valid", "test")}
        return {"seconds": seconds, "tokens": size * steps, **scores}

    def _train(
        self, shape: Shape, precision: str, seed: int, recipe: dict[str, Any], report_every: int
    ) -> tuple[float, list[tuple[int, int]]]:
        """Train. Return the seconds, and each report's target tokens per batch and per second."""
        model = self._settings["model"] | {
            "hidden_size": shape.width,
            "heads": shape.heads,
            "transformer_ff": shape.feed_forward,
            "encoder": {"layers": shape.encoder_layers},
            "decoder": {"layers": shape.decoder_layers},
            "word_vec_size": shape.width,
        }
        training = self._settings["training"] | {
            "model_path": "model",
            "dropout": [shape.dropout],
            "compute_dtype": DTYPES[precision],
        }
        config = {
            "seed": seed,
            "src_vocab": "vocabulary",
            "share_vocab": True,
            "vocab_size_multiple": 1,
            "report_every": report_every,
            "data": {"train": {"path_src": "train.src", "path_tgt": "train.tgt"}},
            "model": model,
            "training": training | recipe,
        }
        write_json(self._folder / "config.yaml", config)
        shutil.rmtree(self._folder / "model", ignore_errors=True)
        seconds = seconds_for(lambda: self._run("train", "-config", "config.yaml"))
        reports = REPORT.findall((self._folder / "log.txt").read_text())
        return seconds, [(int(size), int(rate)) for size, rate in reports]

    def _bleu(self, split: str) -> float:
        files = ["-model_path", "model", "-src", f"{split}.src", "-output", "found"]
        self._run("predict", *files, *self._settings["predict"].split())
        lines = (self._folder / "found").read_text().splitlines()
        found = [tidy(self._pieces.decode_pieces(line.split())) for line in lines]
        return bleu(found, self._tables[split]["tgt"].to_list())

    def _run(self, *arguments: str) -> None:
        environment = os.environ | self._settings["environment"]
        with (self._folder / "log.txt").open("w") as log:
            command = [str(self._program), *arguments]
            subprocess.run(
                command, cwd=self._folder, env=environment, stdout=log, stderr=log, check=True
            )
