"""This package implements `tamis clean` and `tamis audit`, which work without a project."""
