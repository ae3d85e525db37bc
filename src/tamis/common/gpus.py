"""Find the machine's GPUs, and check that the installed PyTorch can use them.

Torch is imported only to test a GPU, so a machine without a GPU does not wait for that import.
"""

import os
import shutil
import subprocess
import warnings
from collections.abc import Iterable

from tamis.common.settings import DeviceName
from tamis.errors import UserError

VISIBLE_VARIABLE = "CUDA_VISIBLE_DEVICES"
REMEDY = (
    "Install the build of PyTorch that its page 'Get Started' gives for this GPU and its driver, "
    "or update the driver."
)


def visible_gpus_variable(gpus: Iterable[int]) -> dict[str, str]:
    """Return the environment variable that shows a child process only these GPUs.

    `gpus` are indices into the GPUs that this process sees. If CUDA_VISIBLE_DEVICES is "2,3" here,
    then [1] gives "3".
    """
    visible = os.environ.get(VISIBLE_VARIABLE, "").split(",")
    is_selection = bool(visible[0])
    names = [visible[gpu] if is_selection else str(gpu) for gpu in gpus]
    return {VISIBLE_VARIABLE: ",".join(names)}


def installed_gpu() -> str | None:
    """Return the name of the first GPU that `nvidia-smi` lists.

    Return None if there is none, or if the user has hidden all of them.
    """
    if os.environ.get(VISIBLE_VARIABLE) in ("", "-1") or not shutil.which("nvidia-smi"):
        return None
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    if "mismatch" in listing.stdout:
        # The driver was updated, and the machine has not been restarted since.
        return "an NVIDIA GPU"
    for line in listing.stdout.splitlines():
        # Such a line reads "GPU 0: Tesla V100-SXM2-16GB (UUID: GPU-...)".
        if line.startswith("GPU "):
            return line.partition(": ")[2].partition(" (UUID")[0]
    return None


def torchrun_rank() -> int | None:
    """Return this process's local rank, or None if torchrun did not start the process."""
    return int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None


def gpu_fault(kind: str) -> str | None:
    """Return why PyTorch cannot compute on this process's `cuda` or `mps` GPU, or None if it can.

    The test is one small computation on that GPU. No other GPU is touched.
    """
    import torch

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            if getattr(torch, kind).is_available():
                rank = torchrun_rank()
                if kind == "cuda" and rank is not None:
                    torch.cuda.set_device(rank)
                torch.ones(2, device=kind).exp().sum().item()
                return None
            cause = str(caught[0].message) if caught else "it finds no such GPU"
            if kind == "cuda" and not (torch.version.cuda or torch.version.hip):
                cause = "it is a build for CPUs alone"
        except RuntimeError as error:
            cause = str(error)
    gpu_name = installed_gpu() if kind == "cuda" else None
    gpu = gpu_name or f"the device {kind}"
    cause = cause.strip().partition("\n")[0].rstrip(".")
    return f"PyTorch {torch.__version__} cannot use {gpu}: {cause}."


def refuse_unusable_gpu(name: DeviceName) -> None:
    """Raise if the setting `device` stands for a GPU that PyTorch cannot use."""
    kind = "cuda" if name == "auto" and installed_gpu() else name
    if kind in ("cuda", "mps") and (fault := gpu_fault(kind)):
        raise unusable_gpu(fault)


def unusable_gpu(fault: str) -> UserError:
    """Return the error for a fault that `gpu_fault` found, with its remedies."""
    return UserError(f"{fault} {REMEDY} To do without the GPU, set `device` to cpu.")
