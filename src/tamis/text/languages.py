"""This module has a corpus's pair of language codes, and the languages that use no spaces."""

import re
from dataclasses import dataclass
from typing import Annotated

from tamis.common.settings import Affects

UNKNOWN_LANGUAGE = "und"
CHINESE = frozenset({"zh", "zho", "cmn", "yue", "wuu"})
# These languages are written without spaces between words.
UNSPACED = CHINESE | {"ja", "jpn", "th", "tha", "lo", "lao", "km", "khm", "my", "mya", "bo", "bod"}
# These ranges cover Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters.
UNSPACED_LETTERS = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"


def base_language(code: str) -> str:
    """Return a code without its script or region: `zh` for `zh-Hans`, `ZH` or `zh_CN`."""
    return re.split("[-_]", code)[0].lower()


@dataclass(frozen=True)
class Languages:
    """These are the codes of the source and target languages.

    They must differ, unless both are `und`.
    """

    src: Annotated[str, Affects.SPLIT, Affects.TOKENIZER]
    tgt: Annotated[str, Affects.SPLIT, Affects.TOKENIZER]

    def __post_init__(self) -> None:
        for code in (self.src, self.tgt):
            if not re.fullmatch(r"\w[\w-]*", code):
                raise ValueError(f"src and tgt must be language codes such as en, not {code!r}")
        if self.src.lower() == self.tgt.lower() != UNKNOWN_LANGUAGE:
            raise ValueError(f"src and tgt must differ, but both are {self.src}")
