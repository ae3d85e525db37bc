"""The lexicon's loops, in Numba. Sparse matrices come as their three arrays, or the first two."""
