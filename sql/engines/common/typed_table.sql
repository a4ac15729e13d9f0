-- One row of a site's table, under the catalogue's column names and types.
SELECT {columns} FROM {source}
