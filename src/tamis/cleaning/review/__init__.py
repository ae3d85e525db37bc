"""This package builds the page on which a user reviews what the filter kept and dropped."""
