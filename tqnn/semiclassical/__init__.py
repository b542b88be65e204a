"""The large-spin limit: weight recovery and the critical spin."""
