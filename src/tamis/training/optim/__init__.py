"""This package has the optimizers and their learning-rate schedules."""
