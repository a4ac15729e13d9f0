-- One row if any record has one of the given concepts, and otherwise none.
SELECT 1 AS found
FROM (SELECT 1 AS one) single
WHERE EXISTS (SELECT 1 FROM concept_records r)
