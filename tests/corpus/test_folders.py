"""Of the files in a folder or a glob, those are read that hold the wanted pairs."""

import polib
import pytest

from tamis.errors import UserError
from tests.corpus.samples import (
    TSV,
    as_xliff,
    trans_unit,
)
from tests.support.toy import texts


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)


def test_a_products_folder_gives_the_catalogues_of_one_language(read, tmp_path, capsys):
    def catalogue(language, text):
        return f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "Door"\nmsgstr "{text}"\n'

    files = {
        "a/fr.po": catalogue("fr", "Porte"),
        "a/fr.mo": polib.pofile(catalogue("fr", "Porte")).to_binary(),
        "a/fr_CA.po": catalogue("fr_CA", "Barrière"),
        "a/en_GB.po": catalogue("en_GB", "Door"),
        "b/de/LC_MESSAGES/b.po": catalogue("", "Tür"),
        "b/fr/LC_MESSAGES/b.mo": polib.pofile(catalogue("", "Portail")).to_binary(),
        "c.xlf": as_xliff(("de", trans_unit("Door", "Tür"))),
        "requirements.txt": "torch>=2,<3\nnumpy>=2,<3\n",
        "package.json": '{"name": "x", "files": ["a", "b"]}',
        ".git/x.tsv": TSV,
    }
    write_files(tmp_path / "app", files)
    assert read("app").select("tgt", "origin").rows() == [
        ("Porte", "app/a/fr.po"),
        ("Portail", "app/b/fr/LC_MESSAGES/b.mo"),
    ]
    said = capsys.readouterr().err
    assert all(name in said for name in files if name[0] != "." and "/fr" not in name)
    assert read("app", src="fr", tgt="en")["src"].to_list() == ["Porte", "Portail"]
    assert texts(read("app/**/*_CA.po")) == [("Door", "Barrière")]
    with pytest.raises(UserError, match="may be in a third language"):
        read("app", src="de", tgt="fr")
    with pytest.raises(UserError, match="holds no file"):
        read("app/*.tmx")
