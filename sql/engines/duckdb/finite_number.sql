-- A stored number, or null for NaN. Parquet's statistics leave NaN out, so DuckDB would skip a
-- comparison that was meant to catch it.
CASE WHEN isfinite(CAST({column} AS DOUBLE)) THEN CAST({column} AS DOUBLE) END
