-- A date that is stored as text or a number. The server would guess at 03/04/2020, so a value
-- that does not open with its year is spoilt, to fail the cast.
CAST(regexp_replace(NULLIF(NULLIF(TRIM(CAST({column} AS TEXT)), ''), 'NA'), '^(?!\d\d\d\d)', 'unclear ') AS DATE)
