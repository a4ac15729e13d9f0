-- One row per given concept that some record has.
SELECT DISTINCT concept_id
FROM concept_records
