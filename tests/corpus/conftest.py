"""The tests of all formats read their files through this fixture."""

import pytest

from tamis.corpus.settings import ReadingSettings
from tamis.text.languages import Languages
from tests.corpus.samples import (
    read_pairs,
)


@pytest.fixture
def read(tmp_path):
    """Give a function that writes a file, if it gets content, and returns the pairs in it."""

    def read(name, content=None, src="en", tgt="fr", **settings):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_pairs(tmp_path, name, Languages(src, tgt), ReadingSettings(**settings))

    return read
