"""Start a stage again as several processes, through torchrun's agent, and wait for them."""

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

# The first node waits this long for the others.
JOIN_SECONDS = 900
# While the processes run, a request to stop is looked for this often.
POLL_SECONDS = 0.1


def processes_on_a_node(settings: ParallelSettings, device: torch.device) -> int:
    """Return how many processes train on each node. With `auto`, each GPU gets one."""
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
    """Run a stage's module as this many processes, and return once all of them have finished.

    Those processes check and write the stage's outputs. With several nodes, this prints the command
    that the user must run on each other node.
    """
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
    # The agent logs a long report on any failure, which would bury the real error message.
    logging.disable(logging.ERROR)
    try:
        _run_agent(config, module)
    except DistError as error:
        raise UserError(
            f"The nodes did not meet at {host}:{port} ({str(error).splitlines()[0]}). "
            "Check that all were started, and that train.parallel.port is free and open."
        ) from None


def _run_agent(config: LaunchConfig, module: str) -> None:
    """Run torchrun's agent to its end, and pass a request to stop on to its processes."""
    # The agent runs in another thread, where it installs no signal handlers. Its handlers would
    # kill the processes in the middle of a save.
    agent = ThreadPoolExecutor(1)
    with StopRequest() as stop:
        running = agent.submit(elastic_launch(config, sys.executable), "-m", module)
        try:
            while not stop.number and wait([running], POLL_SECONDS).not_done:
                pass
            if stop.number and not running.done():
                # The processes always get SIGTERM, since under nohup they would ignore SIGHUP.
                has_workers = _signal_workers(signal.SIGTERM)
                if not has_workers:
                    raise KeyboardInterrupt  # No process has started, so there is nothing to save.
            running.result()
        except KeyboardInterrupt:
            _signal_workers(signal.SIGKILL)
            # A normal exit would wait for the agent, which may be waiting for other nodes.
            os._exit(128 + (stop.number or signal.SIGINT))
        except ChildFailedError as error:
            if stop.number:
                raise Stopped(stop.number) from None
            raise _explain(error) from None


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("localhost", 0))
        return int(probe.getsockname()[1])


def _signal_workers(number: int) -> bool:
    """Send a signal to each training process, and say whether there were any.

    They are in sessions of their own, which a terminal's signals do not reach.
    """
    workers = psutil.Process().children()
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            worker.send_signal(number)
    return bool(workers)


def _explain(error: ChildFailedError) -> UserError:
    """Return an error for the user that names the process that was killed first, if one was."""
    first_failure = min(failure.timestamp for failure in error.failures.values())
    cause = "The training processes ended for the reason above"
    for rank, failure in error.failures.items():
        # The agent ends the others with SIGTERM, and those that hang with SIGKILL much later.
        was_killed = failure.exitcode < 0 and failure.exitcode != -signal.SIGTERM
        if was_killed and failure.timestamp <= first_failure + 1:
            cause = f"Training process {rank} was killed by {failure.signal_name()}"
            break
    return UserError(f"{cause}. The same command resumes from the last save.")
