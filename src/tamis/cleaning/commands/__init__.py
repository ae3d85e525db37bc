"""`tamis clean` and `tamis audit`, which need no project."""
