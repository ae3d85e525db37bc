"""These are fused CPU forms of the models' operations, in Numba.

Tests compare each with its plain torch form. They are imported only where `tamis.models.dispatch`
finds that they suit, so a GPU needs no Numba.
"""
