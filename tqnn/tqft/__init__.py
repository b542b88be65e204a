"""Triangulations, the Turaev-Viro state sum, and cobordisms as linear maps."""
