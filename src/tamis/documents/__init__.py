"""Fill in what a localisation file leaves untranslated, and change nothing else."""
