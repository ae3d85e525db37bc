"""Tools that every part of the library uses: files, progress, types for settings and devices."""
