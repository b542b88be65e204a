"""Whole jobs, callable from Python: train, measure, draw, write."""
