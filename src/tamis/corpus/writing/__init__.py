"""Write a corpus's pairs to two files, the kept and the rejected ones."""
