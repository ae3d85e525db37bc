"""The GPUs, and whether this PyTorch can use them. A machine with none does not import torch."""

import os
import shutil
import subprocess
import warnings
from collections.abc import Iterable

from tamis.common.settings import DeviceName
from tamis.errors import UserError

VISIBLE = "CUDA_VISIBLE_DEVICES"
REMEDY = (
    "Install the build of PyTorch that its page 'Get Started' gives for this GPU and its driver, "
    "or update the driver."
)


def with_only(gpus: Iterable[int]) -> dict[str, str]:
    """The variable under which a child process sees just these of our visible GPUs."""
    names = os.environ.get(VISIBLE, "").split(",")
    return {VISIBLE: ",".join(names[gpu] if names[0] else str(gpu) for gpu in gpus)}


def installed_gpu() -> str | None:
    """The first NVIDIA GPU by its driver's word, unless the user has hidden all."""
    if os.environ.get(VISIBLE) in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    if "mismatch" in listing.stdout:  # the driver was updated, and the machine not restarted
        return "an NVIDIA GPU"
    # GPU 0: Tesla V100-SXM2-16GB (UUID: GPU-...)
    found = [line for line in listing.stdout.splitlines() if line.startswith("GPU ")]
    return found[0].partition(": ")[2].partition(" (UUID")[0] if found else None


def torchrun_rank() -> int | None:
    """Return this process's number on its machine, or None if torchrun did not start it."""
    return int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None


def gpu_fault(kind: str) -> str | None:
    """Say why PyTorch cannot compute on this process's own `cuda` or `mps` GPU, if it cannot.

    It tries one kernel there, and touches no other GPU.
    """
    import torch

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if getattr(torch, kind).is_available():
                if kind == "cuda" and (rank := torchrun_rank()) is not None:
                    torch.cuda.set_device(rank)
                torch.ones(2, device=kind).exp().sum().item()
                return None
            cause = str(caught[0].message) if caught else "it finds no such GPU"
            if kind == "cuda" and not (torch.version.cuda or torch.version.hip):
                cause = "it is a build for CPUs alone"
        except RuntimeError as error:
            cause = str(error)
    gpu = (kind == "cuda" and installed_gpu()) or f"the device {kind}"
    cause = cause.strip().partition("\n")[0].rstrip(".")
    return f"PyTorch {torch.__version__} cannot use {gpu}: {cause}."


def refuse_unusable_gpu(name: DeviceName) -> None:
    kind = "cuda" if name == "auto" and installed_gpu() else name
    if kind in ("cuda", "mps") and (fault := gpu_fault(kind)):
        raise unusable_gpu(fault)


def unusable_gpu(fault: str) -> UserError:
    return UserError(f"{fault} {REMEDY} To do without the GPU, set `device` to cpu.")
