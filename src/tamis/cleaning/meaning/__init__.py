"""Whether two sides mean the same. Evidence on a pair is weighed by telling pairs from decoys."""
