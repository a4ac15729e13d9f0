"""A synthetic CDM with planted truths."""
