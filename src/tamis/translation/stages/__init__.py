"""This package has the work of the translation pipeline's stages."""
