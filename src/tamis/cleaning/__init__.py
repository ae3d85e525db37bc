"""Scores for every pair, and the rules that drop pairs by them."""
