"""A `python` that starts at once: a fork of a server that has imported the large libraries.

The tests start hundreds of stages, which would spend most of their time on imports. A project that
has its own copy of the library still runs that.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from pathlib import Path

# The server imports these once, before it forks.
LIBRARIES = [
    "torch._dynamo",
    "torch.utils.tensorboard",
    "torch.distributed.launcher.api",
    "safetensors.torch",
    "numba",
    "polars",
    "pyarrow.parquet",
    "pydantic.type_adapter",
    "ruamel.yaml",
    "rich.progress",
    "typer",
    "sacrebleu",
    "sentencepiece",
    "scipy.sparse",
    "scipy.special",
    "matplotlib.figure",
    "jinja2",
    "langcodes",
    "openpyxl",
    "dvc.cli.parser",
    "dvc.repo",
    "dvc.stage",
    "dvc.parsing",
    "dvc.repo.experiments",
    "dulwich.porcelain",
    "pygit2",
    "hydra._internal.config_loader_impl",
    "networkx",
    "pydantic.dataclasses",
    "pandas",
    "pyarrow.compute",
    "ftfy",
    "matplotlib.backends.backend_svg",
    "dvc.repo.experiments.queue.celery",
    "tamis.project.source",
    "tamis.experiments.reports.translation",
    *(
        f"tamis.translation.stages.{name}"
        for name in ("download", "cleaning", "tokens", "train", "average", "evaluate")
    ),
]

# This script stands in for a command. It hands `python -m ...` to the server, with its streams, its
# folder and its environment, and exits with the status that comes back. It starts through the shell
# because a `#!` line cannot name a path with spaces. To Python, the shell's line is just a string.
CLIENT = """#!/bin/sh
"exec" "{python}" "-SE" "$0" "$@"
import json, os, socket, sys
arguments = {prefix} + sys.argv[1:]
if arguments[:1] != ["-m"]:
    os.execv({python!r}, [{python!r}, *arguments])
folder = os.getcwd()
os.chdir(os.path.dirname(__file__))  # The path of a socket must be short.
with socket.socket(socket.AF_UNIX) as server:
    server.connect("socket")
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(json.dumps([arguments[1:], folder, dict(os.environ)]).encode() + b"\\n")
    sys.exit((server.recv(1) or b"\\1")[0])
"""
# The arguments that each command puts before its own.
COMMANDS = {"python": [], "dvc": ["-m", "dvc"], "tamis": ["-m", "tamis"]}


@contextmanager
def warm_commands(folder):
    """Put `python`, `dvc` and `tamis` in the folder. They work until the block ends."""
    for name, prefix in COMMANDS.items():
        (folder / name).write_text(CLIENT.format(python=sys.executable, prefix=prefix))
        (folder / name).chmod(0o755)
    command = [sys.executable, __file__]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"ready\n"
        try:
            yield folder
        finally:
            server.kill()


def remember_parsed_yaml():
    """Cache DVC's parsing of YAML, since it parses the same params.yaml three times per stage."""
    from dvc.utils.serialize import _yaml

    parse = _yaml.parse_yaml
    cached_parse = cache(parse)

    def parse_yaml(text, path, typ="safe"):
        if typ == "safe":
            return deepcopy(cached_parse(text, path))
        return parse(text, path, typ)

    _yaml.parse_yaml = parse_yaml


def serve():
    """Import the libraries, and then fork a process for each client that connects."""
    for library in LIBRARIES:
        importlib.import_module(library)
    # These load their tables on first use.
    sys.modules["numba"].njit(lambda: None)()
    sys.modules["tamis.cleaning.identifiers"].is_identifiable("en")
    remember_parsed_yaml()
    importlib.import_module("tamis.pipeline.dvc_guard").install()  # A real `dvc` does this too.
    gc.freeze()
    gc.set_threshold(200_000)
    sys.executable = str(Path("python").absolute())
    sys.dont_write_bytecode = False
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        print("ready", flush=True)
        while True:
            client, _ = listener.accept()
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                client.send(bytes([run_module(client)]))
                os._exit(0)
            client.close()


def run_module(client):
    """Run a client's module with its streams, folder and environment, and return the status."""
    _, streams, _, _ = socket.recv_fds(client, 1, 3)
    sys.argv, folder, environment = json.loads(client.makefile().readline())
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0] = folder
    sys.modules["tamis.training.resume.signals"].PARENT = os.getppid()
    if Path("src/tamis").is_dir() or Path("tamis").is_dir():
        # This project has its own copy of the library, which must be imported instead.
        for name in [name for name in sys.modules if name.partition(".")[0] == "tamis"]:
            del sys.modules[name]
    threading.Thread(target=exit_with_client, args=[client], daemon=True).start()
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        return 0
    except SystemExit as end:
        return end.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()


def exit_with_client(client):
    """End this process if the client's connection closes, as when the client is killed."""
    if not client.recv(1):
        os._exit(1)


if __name__ == "__main__":
    serve()
