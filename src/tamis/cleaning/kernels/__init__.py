"""These Numba kernels are the inner loops of the lexicon and of the search for repeated words."""
