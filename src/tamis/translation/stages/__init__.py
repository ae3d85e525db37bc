"""The work of the translation pipeline's stages."""
