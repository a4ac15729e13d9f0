-- One row if a table has any, and otherwise none.
-- @table: one of the catalogue's names.
SELECT 1 AS found
FROM (SELECT 1 AS one) single
WHERE EXISTS (SELECT 1 FROM @cdm.@table t)
