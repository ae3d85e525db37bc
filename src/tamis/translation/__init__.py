"""This package trains, runs and scores translation models.

`model.py` is the interface that every kind of model has, and `native/` is Tamis's own Transformer.
`inference/` translates lines and documents with any model. `synthetic/` makes training pairs with a
model, and `stages/` has the work of the pipeline's stages.
"""
