"""Start a stage again as several processes, through torchrun's agent, and see them to their end."""

import logging
import os
import shlex
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import psutil
import torch
from torch.distributed import DistError
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError
from torch.distributed.launcher.api import LaunchConfig, elastic_launch

from tamis.common.progress import say
from tamis.errors import Stopped, UserError
from tamis.training.resume.signals import StopRequest
from tamis.training.settings import ParallelSettings

JOIN_SECONDS = 900
POLL_SECONDS = 0.1


def processes_on_a_node(settings: ParallelSettings, device: torch.device) -> int:
    gpus = torch.cuda.device_count() if device.type == "cuda" else 1
    if settings.processes == "auto":
        return gpus
    if device.type != "cpu" and settings.processes > gpus:
        raise UserError(
            f"train.parallel.processes is {settings.processes}, but each needs a GPU, and "
            f"PyTorch finds {gpus}. Lower it, or set it to auto."
        )
    return settings.processes


def launch(module: str, processes: int, settings: ParallelSettings) -> None:
    """Return once every process has finished. They check and write the stage's outputs."""
    host, port = "localhost", _free_port()
    if settings.nodes > 1:
        host, port = socket.gethostname(), settings.port
        say(
            f"Waiting for the other nodes. Start this on each, with RANK from 1 to "
            f"{settings.nodes - 1}:\n  cd {shlex.quote(os.getcwd())} && torchrun --nnodes "
            f"{settings.nodes} --node-rank RANK --nproc-per-node {processes} "
            f"--master-addr {host} --master-port {port} -m {module}"
        )
    config = LaunchConfig(
        min_nodes=settings.nodes,
        max_nodes=settings.nodes,
        nproc_per_node=processes,
        run_id="none",  # as torchrun's command line has it
        rdzv_backend="static",
        rdzv_endpoint=f"{host}:{port}",
        rdzv_configs={"rank": 0, "timeout": JOIN_SECONDS},
        max_restarts=0,
    )
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, torch.get_num_threads() // processes)))
    logging.disable(logging.ERROR)  # the agent's account of a failure hides the message in it
    # Off the main thread the agent leaves signals alone. It would kill a process in mid-save.
    agent = ThreadPoolExecutor(1)
    with StopRequest() as stop:
        running = agent.submit(elastic_launch(config, sys.executable), "-m", module)
        try:
            while not stop.number and wait([running], POLL_SECONDS).not_done:
                pass
            # Not the signal itself: under nohup they would ignore SIGHUP.
            if stop.number and not running.done() and not _signal_workers(signal.SIGTERM):
                raise KeyboardInterrupt  # none has started, so there is nothing to save
            running.result()
        except KeyboardInterrupt:
            _signal_workers(signal.SIGKILL)
            os._exit(128 + (stop.number or signal.SIGINT))  # the agent may wait for other nodes
        except ChildFailedError as error:
            raise (Stopped(stop.number) if stop.number else _explain(error)) from None
        except DistError as error:
            raise UserError(
                f"The nodes did not meet at {host}:{port} ({str(error).splitlines()[0]}). "
                "Check that all were started, and that train.parallel.port is free and open."
            ) from None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("localhost", 0))
        return int(probe.getsockname()[1])


def _signal_workers(number: int) -> bool:
    """They are in sessions of their own, which a terminal's signals do not reach."""
    workers = psutil.Process().children()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.send_signal(number)
    return bool(workers)


def _explain(error: ChildFailedError) -> UserError:
    # The agent ends the others with SIGTERM, and those that hang with SIGKILL much later.
    first = min(failure.timestamp for failure in error.failures.values())
    causes = [
        f"Training process {rank} was killed by {failure.signal_name()}"
        for rank, failure in error.failures.items()
        if -signal.SIGTERM != failure.exitcode < 0 and failure.timestamp <= first + 1
    ]
    cause = causes[0] if causes else "The training processes ended for the reason above"
    return UserError(f"{cause}. The same command resumes from the last save.")
