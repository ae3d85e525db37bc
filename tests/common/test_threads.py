"""Sharing work among cores and GPUs, within the limits of a container."""

import os
from dataclasses import replace

import pytest
import torch

from tamis.common import parallel
from tamis.errors import UserError
from tamis.experiments.study import jobs as study_jobs
from tamis.models.dropout import Dropout
from tamis.training import step
from tamis.training.distributed.group import ProcessGroup
from tamis.training.stage import device_of
from tests.support.toy import CPU, PARAMS, take_step, toy_pairs, toy_task


def weights_and_gradient_after(updates, dropout):
    """Train a toy model, and return its weights and its last gradient as two flat tensors."""
    task = toy_task(toy_pairs(300), update_tokens=600)
    for module in task.network.modules():
        if isinstance(module, Dropout):
            module.p = dropout
    stepper = step.Stepper(
        task, task.recipe(), replace(task.settings, clip_norm=0.1), ProcessGroup(CPU)
    )
    for number, rows in zip(range(1, updates + 1), task.updates(), strict=False):
        take_step(stepper, number, stepper.batches(rows))
    parameters = list(task.network.parameters())
    weights = torch.cat([parameter.flatten() for parameter in parameters])
    gradient = torch.cat([parameter.grad.flatten() for parameter in parameters])
    return weights, gradient


def test_several_threads_give_the_gradient_of_one_thread_and_repeat_to_the_byte(threads):
    _, alone = weights_and_gradient_after(1, 0.0)
    with threads(3):
        _, shared = weights_and_gradient_after(1, 0.0)
        first_weights, _ = weights_and_gradient_after(4, 0.2)
        second_weights, _ = weights_and_gradient_after(4, 0.2)
        assert first_weights.equal(second_weights)
        assert torch.get_num_threads() == 3
    assert 0 < (shared - alone).norm() < 1e-5 * alone.norm()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
def test_a_containers_cpu_limit_counts(tmp_path, monkeypatch, files, cores):
    monkeypatch.setattr(parallel, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert parallel.usable_cores() == cores


@pytest.mark.parametrize(
    ("runs", "gigabytes", "parameters", "jobs", "threads_per_job"),
    [
        (6, 64, 10**6, 4, "1"),
        (2, 64, 10**6, 2, "2"),
        (6, 5, 10**6, 2, "2"),
        (6, 16, 2 * 10**8, 1, None),
    ],
)
def test_a_study_has_a_job_for_each_core_that_memory_allows(
    monkeypatch, threads, runs, gigabytes, parameters, jobs, threads_per_job
):
    monkeypatch.setattr(study_jobs, "usable_memory", lambda: gigabytes * 2**30)
    with threads(4):
        environments = study_jobs.job_environments(PARAMS, None, runs, parameters)
    assert [environment.get("OMP_NUM_THREADS") for environment in environments] == [
        threads_per_job
    ] * jobs


@pytest.mark.parametrize(
    ("visible", "gpus_per_job", "shares"),
    [("", 1, ["0", "1", "2"]), ("7,2,GPU-a", 1, ["7", "2", "GPU-a"]), ("7,2,5", 2, ["7,2"])],
)
def test_the_jobs_of_a_study_divide_the_visible_gpus(visible, gpus_per_job, shares, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(study_jobs, "device_of", lambda _: torch.device("cuda"))
    monkeypatch.setattr(study_jobs, "processes_on_a_node", lambda *_: gpus_per_job)
    environments = study_jobs.job_environments(PARAMS, None, runs=9, parameters=1)
    assert environments == [{"CUDA_VISIBLE_DEVICES": share} for share in shares]


@pytest.mark.parametrize(
    ("own", "limit"),
    [
        ("0::/slurm/job_7/step_0\n", "slurm/job_7/memory.max"),
        ("4:memory:/slurm/job_7\n3:cpu:/\n", "memory/slurm/job_7/memory.limit_in_bytes"),
    ],
)
def test_the_memory_limit_of_a_nested_cgroup_counts(tmp_path, monkeypatch, own, limit):
    monkeypatch.setattr(parallel, "CGROUP", tmp_path)
    monkeypatch.setattr(parallel, "OWN_CGROUPS", tmp_path / "own")
    (tmp_path / limit).parent.mkdir(parents=True)
    for name, text in {"own": own, "memory.max": "max\n", limit: "4096\n"}.items():
        (tmp_path / name).write_text(text)
    assert parallel.usable_memory() == 4096


def test_a_worker_tries_only_its_own_gpu_and_never_moves_to_the_cpu(monkeypatch):
    tried = []

    def busy(*_, device):
        raise RuntimeError("CUDA error: out of memory")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "set_device", tried.append)
    monkeypatch.setattr(torch, "ones", busy)
    assert device_of(PARAMS).type == "cuda"  # the process that starts the workers tries none
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "1")
    with pytest.raises(UserError, match="out of memory"):
        device_of(PARAMS)
    assert tried == [2]
