"""Made-up corpora and small settings for the tests."""

import random
import shutil
from dataclasses import asdict, replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl
import torch

from tamis.cleaning.audit.held_out import is_sound
from tamis.common.files import flatten
from tamis.corpus.draws import DrawRecord
from tamis.corpus.settings import CorpusSettings
from tamis.corpus.sources.download import read_source, settle_splits
from tamis.corpus.splits import SourceDraw
from tamis.decoding import beam
from tamis.decoding.settings import GREEDY
from tamis.models.settings import Shape
from tamis.pipeline import layout
from tamis.pipeline.params import Params
from tamis.project.schema import affects
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus, EncodedPairs, Places, Sentences
from tamis.tokens.batches import pack
from tamis.tokens.fitting import fit_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.training.checkpoints import Checkpoints
from tamis.training.distributed.group import ProcessGroup
from tamis.training.resume.identity import Identity
from tamis.training.resume.run_folders import claim
from tamis.training.resume.saver import RunContext
from tamis.training.settings import MadeUpNames, ModelTraining, TrainSettings
from tamis.training.stage import RESUMABLE
from tamis.translation.inference.translator import translate_lines
from tamis.translation.model import Request
from tamis.translation.native.model import NativeModel
from tamis.translation.native.task import TranslationTask, new_model, train_translator
from tamis.translation.scoring import TextPairs

ROOT = Path(__file__).parents[2]
PARAMS = Params(ROOT / "params.yaml")
CORPUS = PARAMS.get("corpus", CorpusSettings)
TOKENIZER = PARAMS.get("tokenizer", TokenizerSettings)
# Tolerances must not depend on whether this CPU has bfloat16.
TRAIN = replace(PARAMS.get("train", TrainSettings), precision="float32")
# Without random names, the gradient does not depend on how an update is split.
TRAIN = replace(TRAIN, made_up_names=MadeUpNames(swapped=0.0, added=0.0))
CPU = torch.device("cpu")
SHAPE = Shape(
    width=48,
    heads=3,
    encoder_layers=1,
    decoder_layers=1,
    feed_forward=96,
    dropout=0.0,
    architecture="rotary",
)

FRENCH = {
    "cat": "chat", "dog": "chien", "bird": "oiseau", "horse": "cheval", "sees": "voit",
    "eats": "mange", "likes": "aime", "red": "rouge", "green": "vert", "small": "petit",
    "tall": "grand", "here": "ici", "there": "là", "summer": "été", "winter": "hiver",
    "bread": "pain", "water": "eau", "tree": "arbre", "house": "maison", "road": "route",
}  # fmt: skip


def by_model(preset):
    return PARAMS.get(f"train.by_model.{preset}", ModelTraining)


def toy_sentences(count, seed=0):
    draw = random.Random(seed)
    sentences = {}
    while len(sentences) < count:
        sentences[" ".join(draw.choices(list(FRENCH), k=draw.randint(3, 9)))] = None
    return list(sentences)


def toy_pairs(count, seed=0):
    return [(text, " ".join(map(FRENCH.get, text.split()))) for text in toy_sentences(count, seed)]


def write_aligned(prefix, pairs, languages=("en", "fr")):
    prefix.parent.mkdir(parents=True, exist_ok=True)
    for language, side in zip(languages, zip(*pairs, strict=True), strict=True):
        Path(f"{prefix}.{language}").write_bytes("".join(f"{line}\n" for line in side).encode())


def download(corpus, source, root):
    """The three tables, as the download stage makes them of a corpus with no shifted lines."""
    read, _ = read_source(corpus, source, root, root / "scratch")
    record = DrawRecord(root / "held-out.json")
    draw = SourceDraw(read["train"], corpus, pl.lit(False), is_sound, record)
    sizes = settle_splits(
        read, corpus, draw, {split: root / f"raw/{split}.parquet" for split in layout.RAW}
    )
    record.save()
    return {split: pl.read_parquet(root / f"raw/{split}.parquet") for split in sizes}


def texts(table):
    return table.select("src", "tgt").rows()


def natural_pairs(count, seed=0):
    """Two made-up languages with a real one's spread of word frequencies, lengths and marks."""
    words = random.Random(0)
    lexicon = []
    for _ in range(1500):
        size = words.randint(2, 9)
        sizes = (size, max(2, size + words.randint(-1, 2)))
        alphabets = ("aeibdfghklm", "ouynprstvwz")
        lexicon.append(
            ["".join(words.choices(a, k=n)) for a, n in zip(alphabets, sizes, strict=True)]
        )
    weights = list(accumulate(1 / rank for rank in range(1, len(lexicon) + 1)))
    draw = random.Random(seed)
    pairs = []
    for _ in range(count):
        chosen = draw.choices(lexicon, cum_weights=weights, k=4 + int(draw.gammavariate(2, 4)))
        ending = draw.choice("....?!")
        sides = ([word[side] for word in chosen if draw.random() > 0.05] for side in (0, 1))
        pairs.append(tuple(" ".join(side).capitalize() + ending for side in sides))
    return pairs


def encoded_pairs(sources, targets):
    return EncodedPairs(Sentences.from_lists(sources), Sentences.from_lists(targets))


def toy_task(pairs, shape=SHAPE, seed=1, **changes):
    """The first 50 pairs are the valid set. Pair n of the rest is line n + 1 of `toy`."""
    sources, targets = zip(*pairs, strict=True)
    tokenizer = toy_tokenizer(sources + targets * (sources != targets))
    train, valid = (
        encoded_pairs(tokenizer.encode(sources[part]), tokenizer.encode(targets[part]))
        for part in (slice(50, None), slice(50))
    )
    facts = CorpusFacts("en", "fr", len(tokenizer), len(train.tgt.ids))
    places = Places(["toy"], np.array([(0, row + 1) for row in range(len(train))]))
    valid_text = asdict(TextPairs.of_texts(sources[:50], targets[:50]))
    corpus = EncodedCorpus(train, valid, facts, places, valid_text=valid_text)
    settings = replace(TRAIN, **{"max_tokens": 90_000, **changes})
    model = new_model(corpus, tokenizer, shape, seed, CPU)
    return TranslationTask(model, corpus, settings, by_model("tiny"), seed)


@cache
def toy_tokenizer(sentences):
    return fit_tokenizer(list(sentences), TOKENIZER)


def toy_identity(task):
    settings = flatten({"seed": task.seed, "train": asdict(task.settings)})
    binding = {
        key: value for key, value in settings.items() if not any(affects(key, e) for e in RESUMABLE)
    }
    return Identity.of("train", binding | {"train.extend": task.settings.extensions}, {}, {})


def run_task(task, root):
    """As the train stage does. The checkpoints are left in `root/checkpoints`."""
    output = root / "checkpoints"
    shutil.rmtree(output, ignore_errors=True)
    with claim(root, toy_identity(task)) as work:
        return train_translator(task, RunContext(ProcessGroup(CPU), work, root / "logs", output))


def train_toy_model(sentences, folder, shape=SHAPE, seed=1, **changes):
    task = toy_task([(text, text) for text in sentences], shape, seed, **changes)
    run_task(task, folder)
    task.network.load_state_dict(Checkpoints.open(folder / "checkpoints").average())
    task.network.eval()
    return task.model


def translated(trained_model, lines, search=GREEDY):
    return translate_lines(NativeModel(trained_model), [Request(line, search) for line in lines])


def packed(pairs, device=CPU):
    return pack(encoded_pairs(*zip(*pairs, strict=True)), np.arange(len(pairs)), device)


def stepwise_logits(network, sources, target):
    """[sources, steps, vocabulary], from a search's cache, and that cache."""
    decoder = beam.Decoder(
        [network],
        sources,
        len(sources) * len(target),
        beam.PieceRules([], np.zeros(len(network.embedding.weight), bool)),
    )
    rows, states, step = torch.arange(len(sources), device=network.device), [], network.step
    with patch.object(network, "step", lambda *given: states.append(step(*given)) or states[-1]):
        for piece in target:
            decoder.step(rows, torch.full_like(rows[:, None], piece), rows < 0, 1)
    return torch.stack(states, dim=1) @ network.embedding.weight.T, decoder._caches[0]


def take_step(stepper, number, batches):
    stepper.conclude(number, batches, stepper.accumulate(batches))
    return stepper.settle()
