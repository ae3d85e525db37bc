"""Divide a machine or a cluster between the jobs that run a study's experiments side by side."""

from itertools import cycle, islice

import torch

from tamis.common.gpus import visible_gpus_variable
from tamis.common.parallel import usable_memory
from tamis.common.settings import DeviceName
from tamis.executor.cluster import Cluster
from tamis.pipeline.params import Params
from tamis.training.distributed.launch import processes_on_a_node
from tamis.training.settings import ParallelSettings
from tamis.training.stage import device_of

# A job needs this much memory for its libraries and its data stages.
BYTES_PER_JOB = 2**31
# A job needs this much more for each parameter, including its gradient and optimizer state.
BYTES_PER_PARAMETER = 40

# These are the environment variables that give one job its cores or GPUs.
Environment = dict[str, str]


def job_environments(
    params: Params, jobs: int | None, runs: int, parameters: int
) -> list[Environment]:
    """Return the environment variables that give each local job its GPUs or share of the cores.

    `jobs` is the number of jobs that the user asked for, if any. `runs` is the number of runs to
    do, and `parameters` is the size of the largest model.
    """
    device = device_of(params)
    if device.type != "cuda":
        return _cpu_environments(jobs, runs, parameters)
    gpus = processes_on_a_node(params.get("train.parallel", ParallelSettings), device)
    first_gpus = range(0, torch.cuda.device_count() - gpus + 1, gpus)
    count = min(jobs or len(first_gpus), runs)
    # If the user asks for more jobs than there are GPUs for, some jobs share GPUs.
    return [
        visible_gpus_variable(range(first, first + gpus))
        for first in islice(cycle(first_gpus), count)
    ]


def _cpu_environments(jobs: int | None, runs: int, parameters: int) -> list[Environment]:
    # Jobs never wait for each other, so one job per core gets more done than one job on all cores.
    cores = torch.get_num_threads()
    fitting_in_memory = usable_memory() // (BYTES_PER_JOB + BYTES_PER_PARAMETER * parameters)
    count = min(jobs or max(1, min(cores, fitting_in_memory)), runs)
    threads = max(1, cores // count)
    environment = {"OMP_NUM_THREADS": str(threads)} if count > 1 else {}
    return [environment] * count


def gpus_of_a_run(params: Params, cluster: Cluster) -> int:
    """Return how many GPUs one run takes on a cluster. It is 0 if no worker declares any."""
    most = max((gpus for _, gpus in cluster.workers()), default=0)
    wanted = params.get("train.parallel", ParallelSettings).processes
    if not most or params.get("device", DeviceName) == "cpu":
        return 0
    if wanted == "auto":
        return 1
    if wanted > most:
        raise params.error("train.parallel.processes", f"is more than any worker's {most} GPUs")
    return wanted


def cluster_environments(
    cluster: Cluster, gpus: int, jobs: int | None, runs: int
) -> list[Environment]:
    """Return an environment for each job on a cluster, where a run takes `gpus` GPUs.

    By default there is one job for each worker thread, but no more than a worker has GPUs for.
    """
    places = 0
    for threads, worker_gpus in cluster.workers():
        places += min(threads, worker_gpus // gpus) if gpus else threads
    environment = {} if gpus else {"OMP_NUM_THREADS": "1"}
    return [environment] * min(jobs or max(1, places), runs)
