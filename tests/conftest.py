import os

import pytest
import torch
from hypothesis import settings
from toy import toy_sentences, train_toy_model

os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# The models here are so small that threads only wait for each other.
os.environ["OMP_NUM_THREADS"] = "1"
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def copy_model(tmp_path_factory):
    """A model trained to copy its input."""
    return train_toy_model(toy_sentences(3000), tmp_path_factory.mktemp("checkpoints"))
