-- One row per source concept in the records, with what the vocabulary knows of it.
WITH source_concepts AS (
  SELECT source_concept_id, COUNT_BIG(*) AS records
  FROM source_records
  GROUP BY source_concept_id
)
SELECT s.source_concept_id, s.records,
  MIN(c.vocabulary_id) AS vocabulary_id, MIN(c.concept_code) AS concept_code
FROM source_concepts s
LEFT JOIN @cdm.concept c ON c.concept_id = s.source_concept_id AND c.concept_id <> 0
GROUP BY s.source_concept_id, s.records
