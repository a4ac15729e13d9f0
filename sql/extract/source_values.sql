-- One row per source value of the records with a source concept that the vocabulary does not know.
-- Values too long to be a code are free text, and stay in the database.
-- @input.concepts: concept_id.
SELECT r.is_condition, r.source_concept_id, r.source_value, COUNT_BIG(*) AS records
FROM source_records r
JOIN @input.concepts c ON c.concept_id = r.source_concept_id
WHERE LEN(r.source_value) <= 16
GROUP BY r.is_condition, r.source_concept_id, r.source_value
