-- No rows: only the types of a query's columns, which COPY does not tell.
SELECT * FROM ({query}) described LIMIT 0
