"""The page on which a user reviews what the filter dropped."""
