"""Classical models, their importers and their spin networks."""
