"""The work of the language-model pipeline's stages."""
