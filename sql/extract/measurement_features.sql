-- One row per anchor, window, measurement and unit: the distinct days, and the median value.
-- @native_median: the engine has PERCENTILE_CONT as an aggregate.
{!@native_median} ? {
WITH ranked_values AS (
  SELECT row_id, window_id, concept_id, unit_concept_id, record_day, exact_value,
    ROW_NUMBER() OVER (
      PARTITION BY row_id, window_id, concept_id, unit_concept_id
      ORDER BY CASE WHEN exact_value IS NULL THEN 1 ELSE 0 END, exact_value
    ) AS value_rank,
    COUNT(exact_value) OVER (
      PARTITION BY row_id, window_id, concept_id, unit_concept_id
    ) AS value_count
  FROM windowed_records
)
}
SELECT row_id, window_id, concept_id, unit_concept_id, COUNT(DISTINCT record_day) AS day_count,
{@native_median} ? {
  PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY exact_value) AS median_value
FROM windowed_records
} : {
  AVG(CASE WHEN 2 * value_rank BETWEEN value_count AND value_count + 2 THEN exact_value END)
    AS median_value
FROM ranked_values
}
GROUP BY row_id, window_id, concept_id, unit_concept_id
