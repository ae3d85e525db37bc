"""Steps on a cluster, tested with a real scheduler and two workers on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl
import pytest
from distributed import Client

from tamis import api
from tamis.common.files import read_json
from tamis.corpus import partitions
from tamis.corpus.origins import Origins
from tamis.corpus.sources import bundles
from tamis.corpus.tables import make_pairs, read_table, write_table
from tamis.decoding.settings import BeamSettings
from tamis.errors import ClusterError, UserError
from tamis.executor import cluster as clusters
from tamis.executor.steps import run_step
from tamis.executor.workplace import working_in
from tamis.translation.synthetic import translating
from tests.support.project import BIN
from tests.support.toy import ROOT, natural_pairs, toy_sentences, write_aligned

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
# This plug-in notes where it ran, and kills the first worker that finds the file `fuse`.
PLUGIN = """
import os
from pathlib import Path
from helper import FACTOR
from tamis.api import measure

@measure
def size(pairs):
    here = Path(__file__).parent
    (here / f"{os.getpid()}.pid").touch()
    try:
        (here / "fuse").unlink()
        os.kill(os.getpid(), 9)
    except FileNotFoundError:
        return pairs["src"].str.len_chars() * FACTOR + len(open("marks.json").read(0))
"""


@contextmanager
def started(folder, *command):
    """Run a `dask` command for the block, and then kill it with its children."""
    environment = {**os.environ, "DASK_TEMPORARY_DIRECTORY": str(folder)}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(
        [BIN / "dask", *command, *LOOPBACK],
        cwd=folder,
        env=environment,
        start_new_session=True,
        **quiet,
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def running_cluster(folder, workers, *options):
    """Start a scheduler and its workers, and yield its address and its process."""
    folder.mkdir(exist_ok=True)
    place = ("--scheduler-file", folder / "scheduler.json")
    with (
        started(folder, "scheduler", "--port", "0", *place) as scheduler,
        started(folder, "worker", "--nworkers", str(workers), "--nthreads", "1", *place, *options),
        Client(scheduler_file=str(place[1]), timeout=120, set_as_default=False) as client,
    ):
        client.wait_for_workers(workers, timeout=120)
        address = client.scheduler.address
        client.close()
        yield address, scheduler


@pytest.fixture(scope="module")
def address(tmp_path_factory, warm):
    """Return the address of a cluster with two workers, which this module's tests share."""
    quick_stages = "--preload", f"import sys; sys.executable = {str(warm / 'python')!r}"
    with running_cluster(tmp_path_factory.mktemp("cluster"), 2, *quick_stages) as (found, _):
        yield found


def contents(folder):
    """Return the bytes of each file in a folder, by its relative path."""
    return {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_cleaning_gives_the_same_bytes_though_a_worker_dies(address, tmp_path, monkeypatch):
    monkeypatch.setattr(bundles, "BUNDLE_BYTES", 1)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 400)
    monkeypatch.chdir(tmp_path)
    pairs = [*natural_pairs(900), ("It&apos;s late", "Il est tard")]
    for number in range(4):
        write_aligned(tmp_path / f"in/{number}", pairs[200 * number : 200 * number + 301])
    marked = {"action": "drop", "src": pairs[5][0], "tgt": pairs[5][1]}
    (tmp_path / "marks.json").write_text(json.dumps({"format_version": 1, "pairs": [marked]}))
    plugins = tmp_path / "plugins"
    plugins.mkdir()
    (plugins / "mine.py").write_text(PLUGIN)
    (plugins / "helper.py").write_text("FACTOR = 1")
    params = {"plugins": ["plugins/mine.py"], "filter.random_share": 0.9, "score.fluency": True}
    params["filter.strict.max_other_language"] = None
    options = {"src": "en", "tgt": "fr", "params": params, "overrides": "marks.json"}

    (plugins / "fuse").touch()
    api.clean("in", out="there", trusted="in/0", cluster=address, **options)
    workers = {path.stem for path in plugins.glob("*.pid")}
    assert len(workers) >= 2
    assert str(os.getpid()) not in workers
    counts = api.clean("in", out="here", trusted="in/0", **options)
    assert contents(tmp_path / "here") == contents(tmp_path / "there")
    assert all(counts["dropped"][reason] for reason in ("duplicate", "random", "override"))

    (plugins / "helper.py").write_text("FACTOR = 1000")
    params["filter.strict.max_size"] = 999
    with pytest.raises(UserError, match="'size' drops"):
        api.clean("in", out="edited", cluster=address, **options)


def test_workers_translate_as_this_process_does(address, tmp_path, monkeypatch):
    monkeypatch.setattr(translating, "PART_LINES", 20)
    texts = toy_sentences(70)
    table = tmp_path / "text"
    write_table(table, [make_pairs(texts, ["?"] * 70, "text")])
    models = translating.TableTranslator(
        [ROOT / "tests/stored/model-3"], "fr", "cpu", Origins(), BeamSettings(5, 1.0)
    )
    for name, cluster in (("here", None), ("there", address)):
        with working_in(tmp_path / "work", lambda: "key", cluster):
            translating.translate_tables([table], "tgt", models, tmp_path / name)
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
    assert (
        read_table(tmp_path / "there").select((pl.col("src") == pl.col("tgt")).mean()).item() > 0.8
    )


def test_bad_input_on_a_worker_gets_the_same_message(address, tmp_path):
    corpus = tmp_path / "corpus"
    write_aligned(corpus, natural_pairs(5))
    (tmp_path / "corpus.fr").write_text("Un\n")
    messages = set()
    for cluster in (None, address):
        with pytest.raises(UserError, match="has 5 lines") as caught:
            api.clean(corpus, src="en", tgt="fr", out=tmp_path / "out", cluster=cluster)
        messages.add(str(caught.value))
    assert len(messages) == 1
    assert not (tmp_path / "out").exists()


def test_workers_must_have_the_same_tamis_and_files(address, tmp_path, monkeypatch):
    (tmp_path / "mine").write_text("text")
    monkeypatch.chdir(tmp_path)
    with clusters.connected(address, tmp_path) as cluster:
        cluster.check([tmp_path / "mine"])
        # Each process finds another folder at this path.
        path = "/proc/self/cwd/mine"
        if os.path.exists(path):
            with pytest.raises(ClusterError, match=f"does not see the same {path}"):
                cluster.check([Path(path)])
    monkeypatch.setitem(clusters.installation(), "Tamis", "edited")
    with (
        pytest.raises(ClusterError, match="has another Tamis"),
        clusters.connected(address, tmp_path),
    ):
        pass


@pytest.mark.parametrize(
    "wrong", ["tcp://127.0.0.1:{port}", "127.0.0.1:port", "tls://127.0.0.1:{port}"]
)
def test_a_wrong_address_gives_one_plain_error(wrong, tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.3)
    corpus = tmp_path / "corpus"
    write_aligned(corpus, natural_pairs(5))
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        wrong = wrong.format(port=silent.getsockname()[1])
        with pytest.raises(UserError, match=f"No Dask scheduler answers at {wrong}"):
            api.clean(corpus, src="en", tgt="fr", out=tmp_path / "out", cluster=wrong)
    assert not (tmp_path / "out").exists()


def test_the_address_reruns_nothing_and_the_stages_write_the_same_bytes(address, project):
    before = contents(project.root / "data")
    project.set({"cluster.address": address})
    assert project.stages_run_by("repro", "encode") == set()
    with Client(address, set_as_default=False) as client:
        tasks = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
        project.run("dvc", "repro", "--force", "encode")
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > tasks + 20
    after = contents(project.root / "data")
    assert [
        name for name in before if name.parent.name != "stamps" and before[name] != after[name]
    ] == []


def test_a_study_gives_the_same_runs_as_a_local_one(address, project, tmp_path):
    project.set({"train.max_tokens": 2000, "decode.beam": 1})
    command = ("tamis", "study", "-S", "filter.preset=strict,none", "--seeds", "1", "--name", "s")
    other = project.copy(tmp_path / "other")
    assert "2 at a time" in project.run(*command, "--cluster", address)
    other.run(*command)
    there, here = (read_json(each.root / "studies/s/results.json") for each in (project, other))
    for run in (*there["runs"], *here["runs"]):
        for key in [key for key in run if "second" in key or key == "commit"]:
            del run[key]
    assert (there["runs"], there["verdict"]) == (here["runs"], here["verdict"])
    assert "s-arm2-seed1" in project.run("dvc", "exp", "list")


def test_finished_shards_outlive_the_scheduler(tmp_path, capfd):
    def work(number, _):
        if number == 1 and os.getpid() != ours:
            while not list(tmp_path.glob("work/key/0/0")):
                time.sleep(0.05)
            os.kill(scheduler_id, signal.SIGKILL)
            time.sleep(60)
        return os.getpid() == ours

    ours = os.getpid()
    with running_cluster(tmp_path / "cluster", 2) as (address, scheduler):
        scheduler_id = scheduler.pid
        with (
            pytest.raises(ClusterError, match="was lost"),
            working_in(tmp_path / "work", lambda: "key", address),
        ):
            run_step("Working", work, range(2))
    with working_in(tmp_path / "work", lambda: "key"):
        assert list(run_step("Working", work, range(2))) == [False, True]
    assert "Traceback" not in capfd.readouterr().err
