"""This package has the training loop, with its optimizers, checkpoints and saves."""
