"""A lexicon has what a model's training pairs show about words, for warnings about its prose."""
