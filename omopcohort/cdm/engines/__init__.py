"""The only modules that know which engine is behind a connection."""
