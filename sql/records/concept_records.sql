-- One row per record of a concept set.
-- @input.concepts: concept_id, each once.
SELECT r.person_id, r.record_day
FROM all_records r
JOIN @input.concepts c ON c.concept_id = r.concept_id
