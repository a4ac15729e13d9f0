-- An empty table in memory, for rows that have been parsed.
CREATE OR REPLACE TABLE {table} AS SELECT * FROM {like}
