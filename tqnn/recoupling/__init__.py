"""Symbols of SU(2) and SU(2)_q, with no graphs."""
