"""The audit finds faults of whole files, and checks that the held-out sets are sound."""
