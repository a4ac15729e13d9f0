-- One row per way in which a source code is spelt, with what the vocabulary knows of it.
WITH spellings AS (
  SELECT is_condition, source_concept_id, source_value, COUNT_BIG(*) AS records
  FROM spelt_records
  GROUP BY is_condition, source_concept_id, source_value
)
SELECT s.is_condition, s.source_concept_id, s.source_value, s.records,
  MIN(c.vocabulary_id) AS vocabulary_id, MIN(c.concept_code) AS concept_code
FROM spellings s
LEFT JOIN @cdm.concept c ON c.concept_id = s.source_concept_id AND c.concept_id <> 0
GROUP BY s.is_condition, s.source_concept_id, s.source_value, s.records
