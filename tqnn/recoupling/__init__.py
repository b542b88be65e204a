"""Symbols of SU(2), with no graphs."""
