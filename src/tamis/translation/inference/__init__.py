"""What is done to text before a model reads it and after it has written, in training too."""
