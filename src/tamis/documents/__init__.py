"""Files that are translated in place: their text comes out, and translations go back in."""
