-- Text that is stored as another type.
CAST({column} AS TEXT)
