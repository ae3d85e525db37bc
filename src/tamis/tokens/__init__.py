"""This package turns text into SentencePiece ids, stores them in arrays, and batches them."""
