-- A query's rows, as CSV.
COPY ({query}) TO STDOUT (FORMAT csv, HEADER)
