"""Compressed files and archives are read in place, and bombs are refused."""

import gzip
import io
import lzma
import tarfile
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from xopen import xopen

from tamis.corpus.streams import InputFile
from tamis.errors import UserError
from tests.corpus.samples import (
    PAIRS,
    TMX,
    TSV,
    as_workbook,
)
from tests.support.toy import texts


def as_zip(members):
    packed = io.BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return packed.getvalue()


def as_tar(members):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


SAME_PAIRS = {
    "packed.tsv.gz": gzip.compress(TSV.encode()),
    "packed.tmx.xz": lzma.compress(TMX.encode()),
    "packed.xlsx.gz": gzip.compress(as_workbook({"A": PAIRS})),
    "notice.zip": as_zip({"_about.txt": "a\tb", "fra.txt": TSV, "__MACOSX/._fra.txt": "?"}),
    "two.zip": as_zip({"license-terms.tsv": "".join(TSV.splitlines(True)[:2]), "more/b.txt": "".join(TSV.splitlines(True)[2:]), "LICENSE-CC.txt": "Free, as in speech"}),
    "one.tar": as_tar({"./c/pairs.tsv": TSV, "./c/README": "?"}),
    "moses.tar.gz": gzip.compress(as_tar({f"../c_{code}.txt": "\n".join(side) for code, side in zip(("en", "fr"), zip(*PAIRS, strict=True), strict=True)})),
    "moses.zip": as_zip({"README": "?", **{f"c.en-fr.{code}": "\n".join(side) for code, side in zip(("en", "fr"), zip(*PAIRS, strict=True), strict=True)}}),
}  # fmt: skip


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_the_same_pairs_however_they_are_saved(read, name):
    assert texts(read(name, SAME_PAIRS[name])) == PAIRS


def test_a_file_may_be_compressed_with_zstd(read, tmp_path):
    with xopen(tmp_path / "packed.tsv.zst", "wb") as packed:
        packed.write(TSV.encode())
    assert texts(read("packed.tsv.zst")) == PAIRS


BAD_FILES = {
    "cut.tar": (as_tar({"a.tsv": TSV * 99})[:2000], "cannot be read"),
    "half.zip": (as_zip({"a.tsv": TSV, "b.en": "A cat"}), "b.en has no .*b.fr beside it"),
    "bomb.tgz": (gzip.compress(as_tar({"a.tsv": "\n" * 40_000_000})), "expands to over 200 times"),
    "bomb.zip": (as_zip({"a.tsv": "\n" * 40_000_000}), "expands to over 200 times"),
    "bomb.tsv.gz": (gzip.compress(b"\n" * 10**6) * 1000, "expands to over 200 times"),
}  # fmt: skip


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(read, name):
    content, expected = BAD_FILES[name]
    with pytest.raises(UserError, match=f"{name}.*{expected}"):
        read(name, content)


def test_a_bomb_is_refused_before_its_first_line(tmp_path):
    (tmp_path / "bomb.gz").write_bytes(BAD_FILES["bomb.tsv.gz"][0])
    with pytest.raises(UserError, match="expands"):
        next(InputFile(tmp_path / "bomb.gz").lines())
