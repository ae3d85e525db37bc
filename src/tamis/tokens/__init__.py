"""SentencePiece, packed token arrays and batches."""
