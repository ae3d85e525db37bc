"""Judge meaning with a pretrained multilingual sentence encoder."""

from threading import Lock

import numpy as np
import polars as pl

from tamis.cleaning.lexicon import Floats
from tamis.errors import UserError


class EncoderJudge:
    folds = 1  # it has seen none of the corpus

    def __init__(self, name: str) -> None:
        try:
            from sentence_transformers import SentenceTransformer
        except ImportError:
            raise UserError(
                "score.meaning is encoder, which needs an extra. Run `pip install -e '.[encoder]'`."
            ) from None
        try:
            # Safetensors only and no remote code, so that loading the model runs none.
            self._model = SentenceTransformer(
                name, trust_remote_code=False, model_kwargs={"use_safetensors": True}
            )
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise UserError(
                f"The encoder {name} cannot be loaded ({cause}). "
                "Check score.encoder and the network."
            ) from None
        self._one_at_a_time = Lock()  # it uses every core already

    def evidence(self, pairs: pl.DataFrame) -> Floats:
        with self._one_at_a_time:
            src, tgt = (
                self._model.encode(
                    pairs[side].to_list(), normalize_embeddings=True, show_progress_bar=False
                )
                for side in ("src", "tgt")
            )
        # Scaled up, since calibration expects weights near 1.
        return 10 * np.sum(src * tgt, axis=1, keepdims=True)
