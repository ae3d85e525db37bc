"""Divide the machine between the runs of a study."""

from itertools import cycle, islice

import torch

from tamis.common.gpus import with_only
from tamis.common.parallel import usable_memory
from tamis.common.settings import DeviceName
from tamis.executor.cluster import Cluster
from tamis.pipeline.params import Params
from tamis.training.distributed.launch import processes_on_a_node
from tamis.training.settings import ParallelSettings
from tamis.training.stage import device_of

# What a job needs: its libraries and data stages, and the weights with their gradients and moments.
BYTES_A_JOB, BYTES_A_PARAMETER = 2**31, 40


def job_environments(
    params: Params, jobs: int | None, runs: int, parameters: int
) -> list[dict[str, str]]:
    """Each job's share of the machine: its own GPUs, or its part of the cores."""
    device = device_of(params)
    if device.type != "cuda":
        # Jobs never wait for each other, so one for each core does more than all cores on one.
        fitting = usable_memory() // (BYTES_A_JOB + BYTES_A_PARAMETER * parameters)
        jobs = min(jobs or max(1, min(torch.get_num_threads(), fitting)), runs)
        threads = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // jobs))}
        return [threads if jobs > 1 else {}] * jobs
    each = processes_on_a_node(params.get("train.parallel", ParallelSettings), device)
    starts = range(0, torch.cuda.device_count() - each + 1, each)
    chosen = islice(cycle(starts), min(jobs or len(starts), runs))
    return [with_only(range(start, start + each)) for start in chosen]


def gpus_of_a_run(params: Params, cluster: Cluster) -> int:
    """None unless workers declare theirs."""
    most = max((gpus for _, gpus in cluster.workers()), default=0)
    wanted = params.get("train.parallel", ParallelSettings).processes
    if not most or params.get("device", DeviceName) == "cpu":
        return 0
    if wanted != "auto" and wanted > most:
        raise params.error("train.parallel.processes", f"is more than any worker's {most} GPUs")
    return 1 if wanted == "auto" else wanted


def cluster_environments(
    cluster: Cluster, gpus: int, jobs: int | None, runs: int
) -> list[dict[str, str]]:
    """A job for each of the workers' threads, or for each share of their GPUs."""
    places = sum(
        min(threads, own // gpus) if gpus else threads for threads, own in cluster.workers()
    )
    return [{} if gpus else {"OMP_NUM_THREADS": "1"}] * min(jobs or max(1, places), runs)
