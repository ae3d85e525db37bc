"""The settings that took effect in a run, out of all that params.yaml holds."""

import json
from collections.abc import Mapping
from typing import Any

from tamis.storage import flatten

# The mappings in these sections are presets, of which a param chooses one.
PRESET_SECTIONS = {
    "corpus": "corpus.preset",
    "filter": "filter.preset",
    "model": "model.preset",
    "train.by_model": "model.preset",
    "lm.corpus": "lm.corpus.preset",
    "lm.gpt": "lm.gpt.preset",
}
NOT_PRESETS = ("corpus.held_out", "corpus.extra_tests", "lm.gpt.train")


def effective_settings(params: Mapping[str, Any]) -> dict[str, Any]:
    """By dotted key. `params` may be nested, dotted or both, and may be partial."""
    flat = flatten(params)
    idle = _idle_prefixes(flat)
    return {
        key: value
        for key, value in flat.items()
        if not key.startswith(idle) and _preset_of(key, flat) is not False
    }


def without_preset(key: str, flat: Mapping[str, Any]) -> str:
    """`model.tiny.width` as `model.*.width`, so that two presets can be set side by side."""
    preset = _preset_of(key, flat)
    return key.replace(f".{preset}.", ".*.", 1) if preset else key


def _preset_of(key: str, flat: Mapping[str, Any]) -> str | bool | None:
    """The preset that a key is in, False if that is not in use, or None if it is in none."""
    for section, chooser in PRESET_SECTIONS.items():
        preset, dot, _ = key.removeprefix(f"{section}.").partition(".")
        if key.startswith(f"{section}.") and dot and f"{section}.{preset}" not in NOT_PRESETS:
            return preset == flat.get(chooser) and preset
    return None


def _idle_prefixes(flat: Mapping[str, Any]) -> tuple[str, ...]:
    """Settings that others leave without effect."""
    by_model = f"train.by_model.{flat.get('model.preset')}."
    recipe = flat.get("train.preset")
    if recipe == "auto":
        recipe = flat.get(f"{by_model}recipe")
    auto_budget = [by_model + name for name in ("passes", "min_tokens", "max_tokens")]
    gpt = f"lm.gpt.{flat.get('lm.gpt.preset')}."
    of_the_parent = [
        gpt + name for name in ("width", "heads", "layers", "feed", "shared", "latent")
    ]
    unless = {
        ("train.save_seconds", "train.parallel.port"): False,
        ("train.muon.",): recipe == "muon",
        ("train.classic.", f"{by_model}classic_"): recipe == "classic",
        (f"{by_model}recipe",): flat.get("train.preset") == "auto",
        (*auto_budget, "train.max_auto_passes"): flat.get("train.max_tokens") == "auto",
        ("train.max_auto_update_tokens",): flat.get("train.update_tokens") == "auto",
        ("train.auto_compile_tokens",): flat.get("train.compile") == "auto",
        ("train.init_rate",): flat.get("train.init"),
        tuple(
            f"tokenizer.{start}" for start in ("vocab", "max", "auto", "fit", "sample", "char")
        ): (not flat.get("train.init") and not flat.get("tokenizer.file")),
        ("tokenizer.max_auto", "tokenizer.auto_"): flat.get("tokenizer.vocab_size") == "auto",
        ("lm.tokenizer.merges",): flat.get("lm.tokenizer.kind") == "bpe",
        tuple(f"lm.tokenizer.{start}" for start in ("kind", "merges", "sample", "char")): (
            not flat.get("lm.gpt.init") and not flat.get("lm.tokenizer.file")
        ),
        ("lm.ngram.add_k",): flat.get("lm.ngram.smoothing") == "laplace",
        ("lm.ngram.backoff",): flat.get("lm.ngram.smoothing") == "stupid_backoff",
        (f"{gpt}shared_heads",): flat.get("lm.gpt.attention") == "grouped_query",
        (f"{gpt}latent",): flat.get("lm.gpt.attention") == "latent",
        ("lm.gpt.init_rate",): flat.get("lm.gpt.init"),
        (*of_the_parent, "lm.gpt.attention", "lm.gpt.positions", "lm.gpt.window"): (
            not flat.get("lm.gpt.init")
        ),
        (f"filter.{flat.get('filter.preset')}.min_fluency",): flat.get("score.fluency"),
        ("score.ngram_order",): flat.get("score.fluency") or flat.get("score.in_domain"),
        ("score.in_domain_side",): flat.get("score.in_domain"),
        ("noise.kinds",): flat.get("noise.rate"),
        ("score.encoder",): flat.get("score.meaning") == "encoder",
    }
    return tuple(prefix for prefixes, used in unless.items() if not used for prefix in prefixes)


def as_written(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
