"""These are fused CPU forms of the models' operations, in Numba.

Tests compare each kernel with its plain torch form. A kernel is imported only when
`tamis.models.dispatch` has chosen it, so a run on a GPU does not need Numba.
"""
