"""Spin networks and their topology."""
