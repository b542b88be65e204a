"""Data files and written results."""
