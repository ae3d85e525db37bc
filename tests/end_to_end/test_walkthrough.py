"""The walk-through's commands, on a toy corpus and with a small budget."""

import gzip
import re

from tests.support.project import Project
from tests.support.toy import ROOT, toy_pairs

PAGE = (ROOT / "docs/walkthrough.md").read_text()


def test_the_walkthrough_runs_and_prints_what_it_shows(tmp_path, warm):
    pairs = toy_pairs(500)
    pairs[:10] = [(src, f"{tgt} " * 5) for src, tgt in pairs[:10]]
    table = "".join(f"{src}\t{tgt}\n" for src, tgt in [("en", "fr"), *pairs])
    (tmp_path / "pairs.tsv.gz").write_bytes(gzip.compress(table.encode()))
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE, re.DOTALL))
    script = re.sub(r"max_tokens=\d+", "max_tokens=2000", script).replace("--seeds 3", "--seeds 2")
    printed = Project(tmp_path, warm).run("sh", "-ec", script)
    for words in ("would keep", "Trained on", "95% interval", "What differs", "Could have seen"):
        assert words in PAGE
        assert words in printed
    assert (tmp_path / "filters/studies/filters/report.html").exists()
