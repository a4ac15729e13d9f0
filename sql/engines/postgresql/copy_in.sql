-- Adds rows to a new CDM.
COPY {table} ({columns}) FROM STDIN (FORMAT csv, HEADER)
