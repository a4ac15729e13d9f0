-- An empty table of a new CDM.
CREATE TABLE {table} ({columns})
