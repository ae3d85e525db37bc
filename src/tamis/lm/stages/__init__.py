"""This package does the work of the language-model pipeline's stages."""
