"""This package makes synthetic training pairs, by back-translation and by distillation."""
