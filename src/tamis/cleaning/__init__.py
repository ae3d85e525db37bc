"""This package audits, repairs and scores a corpus, and drops the pairs that break a rule."""
