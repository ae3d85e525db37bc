"""`tamis study` trains several arms with several seeds, and estimates their effects."""
