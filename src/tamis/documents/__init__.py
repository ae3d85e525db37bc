"""A document is a file that is translated in place: text comes out, and translations go in."""
