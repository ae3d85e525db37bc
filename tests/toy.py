"""Made-up corpora and small settings for the tests."""

import random
from dataclasses import replace
from pathlib import Path

import torch

from tamis.corpus.settings import CorpusSettings
from tamis.model_folder import TrainedModel, build_network
from tamis.models.settings import Shape
from tamis.pipeline.params import Params
from tamis.tokens.arrays import CorpusFacts, EncodedCorpus, EncodedPairs, Sentences
from tamis.tokens.fitting import fit_tokenizer
from tamis.tokens.settings import TokenizerSettings
from tamis.training.checkpoints import Checkpoints
from tamis.training.settings import ModelTraining, TrainSettings
from tamis.training.translation import train_translator

ROOT = Path(__file__).parents[1]
PARAMS = Params(ROOT / "params.yaml")
CORPUS = PARAMS.get("corpus", CorpusSettings)
TOKENIZER = PARAMS.get("tokenizer", TokenizerSettings)
TRAIN = PARAMS.get("train", TrainSettings)
CPU = torch.device("cpu")
SHAPE = Shape(width=48, heads=2, encoder_layers=1, decoder_layers=1, feed_forward=96, dropout=0.0)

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


def encoded_pairs(sources, targets):
    return EncodedPairs(Sentences.from_lists(sources), Sentences.from_lists(targets))


def train_toy_model(sentences, folder, shape=SHAPE, seed=1, **changes):
    tokenizer = fit_tokenizer(sentences, TOKENIZER)
    train, valid = tokenizer.encode(sentences[50:]), tokenizer.encode(sentences[:50])
    facts = CorpusFacts("en", "fr", len(tokenizer), sum(map(len, train)))
    corpus = EncodedCorpus(encoded_pairs(train, train), encoded_pairs(valid, valid), facts)
    settings = replace(TRAIN, **{"max_tokens": 90_000, **changes})
    train_translator(corpus, shape, settings, by_model("tiny"), seed, CPU, folder)
    checkpoints = Checkpoints.open(folder)
    network = build_network(checkpoints.config, checkpoints.average(), CPU)
    return TrainedModel(checkpoints.config, network, tokenizer)
