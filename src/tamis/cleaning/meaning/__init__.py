"""The meaning score says whether the two sides of a pair mean the same.

It gathers evidence on each pair, mostly from a lexicon. A classifier learns how to weigh that
evidence by telling the corpus's pairs from *decoys*, which are pairs made wrong on purpose.
"""
