"""`tamis compare`: two systems on one set."""
