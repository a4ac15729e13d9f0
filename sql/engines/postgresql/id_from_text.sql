-- An id that is stored as text or floating point. One that was rounded (3.5e+18) fails the cast.
CAST(NULLIF(regexp_replace(TRIM(CAST({column} AS TEXT)), '^NA$|[.]0+$', ''), '') AS BIGINT)
