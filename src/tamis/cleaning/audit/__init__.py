"""Faults of whole files, and what a held-out set must be like."""
