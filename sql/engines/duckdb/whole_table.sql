-- One row of a site's table, as it is stored.
SELECT * FROM {source}
