-- One row: the account's default schema, and every schema.
SELECT CAST(current_schema() AS TEXT), array_agg(CAST(nspname AS TEXT) ORDER BY nspname)
FROM pg_catalog.pg_namespace
