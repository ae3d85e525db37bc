"""Compare the two sides of a pair with a multilingual sentence encoder."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from threading import Lock

import numpy as np
import polars as pl
from platformdirs import user_cache_path

from tamis.cleaning.lexicon import Floats
from tamis.common.progress import Progress
from tamis.common.settings import DeviceName
from tamis.errors import UserError, explained

# The embedding of this text identifies a model, whatever its name, folder or revision.
PROBE = "A sieve parts the flour from the bran. Un tamis sépare la farine du son."
# The cache is written after this many pairs, so that an interruption loses little.
PAIRS_AT_ONCE = 1000
# A process waits this long for another one to release the cache.
BUSY_SECONDS = 600


class Encoder:
    """An encoder gives the cosine of each pair's two embeddings, and caches it on disk."""

    def __init__(self, name: str, device_name: DeviceName) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise UserError(
                "score.meaning is encoder, which needs an extra. Run `pip install -e '.[encoder]'`."
            ) from None
        from tamis.common.devices import choose_device, choose_precision

        device = choose_device(device_name)
        # Only safetensors are read and no remote code is trusted, so loading it runs no code.
        loading = {"use_safetensors": True, "dtype": choose_precision("auto", device)}
        try:
            self._model = SentenceTransformer(
                name, device=str(device), trust_remote_code=False, model_kwargs=loading
            )
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"The encoder {name} cannot be loaded ({cause}). "
                "Check score.encoder and the network."
            ) from None
        self._name = name
        self._device_name = device_name
        self._one_at_a_time = Lock()  # The model uses every core already.
        model_hash = hashlib.sha256(self._vectors([PROBE]).tobytes()).hexdigest()[:16]
        self._cache = user_cache_path("tamis") / "cosines" / f"{model_hash}.sqlite"
        self._cache.parent.mkdir(parents=True, exist_ok=True)

    def __reduce__(self) -> tuple[type, tuple[str, DeviceName]]:
        """Pickle only the model's name and device, so that each worker loads the model itself."""
        name = os.path.abspath(self._name) if os.path.isdir(self._name) else self._name
        return Encoder, (name, self._device_name)

    def cosines(self, pairs: pl.DataFrame) -> Floats:
        """Return each pair's cosine. Only the pairs that the cache lacks are encoded."""
        texts = pairs.select("src", "tgt").rows()
        keys = [
            hashlib.blake2b("\n".join(pair).encode(), digest_size=16).digest() for pair in texts
        ]
        with self._one_at_a_time:
            known = self._read_cache(keys)
            missing = {key: pair for key, pair in zip(keys, texts, strict=True) if key not in known}
            # The pairs are sorted by source. Pairs with the same source, such as a pair and its
            # decoys, then fall into one batch, which encodes that source once.
            waiting = sorted(missing, key=missing.__getitem__)
            with Progress("Encoding pairs", len(waiting)) as progress:
                for start in range(0, len(waiting), PAIRS_AT_ONCE):
                    batch = waiting[start : start + PAIRS_AT_ONCE]
                    cosines = self._compute_cosines([missing[key] for key in batch])
                    computed = dict(zip(batch, cosines, strict=True))
                    self._write_cache(computed)
                    known |= computed
                    progress.advance(len(batch))
        return np.array([known[key] for key in keys], np.float32)

    def _compute_cosines(self, pairs: list[tuple[str, str]]) -> list[float]:
        """Encode each distinct sentence of the pairs once, and return the pairs' cosines."""
        sentences = list(dict.fromkeys(text for pair in pairs for text in pair))
        vectors = dict(zip(sentences, self._vectors(sentences), strict=True))
        return [float(vectors[src] @ vectors[tgt]) for src, tgt in pairs]

    def _vectors(self, sentences: list[str]) -> Floats:
        """Return each sentence's embedding, scaled to length 1."""
        vectors = np.asarray(self._model.encode(sentences, show_progress_bar=False), np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)

    def _read_cache(self, keys: list[bytes]) -> dict[bytes, float]:
        """Return the cached cosines of the pairs with these hashes, where there are any."""
        with self._opened() as cache:
            query = "SELECT pair, cosine FROM cosines WHERE pair = ?"
            return dict(row for key in keys for row in cache.execute(query, [key]))

    def _write_cache(self, cosines: dict[bytes, float]) -> None:
        with self._opened() as cache:
            cache.executemany("INSERT OR IGNORE INTO cosines VALUES (?, ?)", cosines.items())

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """Open the cache for one transaction, and create its table if it has none."""
        with (
            explained(lambda error: f"{self._cache} cannot be used ({error}). Delete it."),
            closing(sqlite3.connect(self._cache, BUSY_SECONDS)) as cache,
            cache,
        ):
            cache.execute(
                "CREATE TABLE IF NOT EXISTS cosines (pair PRIMARY KEY, cosine) WITHOUT ROWID"
            )
            yield cache
