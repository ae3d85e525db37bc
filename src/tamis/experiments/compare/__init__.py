"""`tamis compare` tests whether two or more systems differ on one set."""
