-- A number that is stored as text or in single precision, where 5.1 should stay 5.1.
CAST(NULLIF(NULLIF(TRIM(CAST({column} AS TEXT)), ''), 'NA') AS DOUBLE PRECISION)
