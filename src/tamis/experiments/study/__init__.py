"""`tamis study`: a grid of runs, and its effects."""
