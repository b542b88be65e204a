"""Drawings, plots and the HTML report."""
