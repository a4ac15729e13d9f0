-- No rows, with the columns of a table that the site lacks.
SELECT {columns} WHERE 1 = 0
