"""The stages of the language-model pipeline."""
