"""This package lets a run be stopped at any moment, and be resumed with the same result."""
