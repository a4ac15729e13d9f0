-- One row per measurement and unit with exact values: how many.
SELECT concept_id, unit_concept_id, COUNT(exact_value) AS exact_values
FROM measurements
WHERE concept_id <> 0 AND exact_value IS NOT NULL
GROUP BY concept_id, unit_concept_id
