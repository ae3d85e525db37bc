"""Write a model for other programs to load."""
