-- One row per exact value on an anchor's last day, up to its index day, with one in that unit.
-- @first_day: the earliest day that counts, from the index day. @input.concepts: concept_id.
WITH ranked_values AS (
  SELECT r.row_id, r.unit_concept_id, r.exact_value,
    RANK() OVER (PARTITION BY r.row_id, r.unit_concept_id ORDER BY r.record_day DESC) AS recency
  FROM anchored_records r
  WHERE r.days_from_index BETWEEN @first_day AND 0 AND r.exact_value IS NOT NULL
    AND (
      r.concept_id IN (SELECT c.concept_id FROM @input.concepts c)
      {@by_source} ? {OR r.source_concept_id IN (SELECT c.concept_id FROM @input.concepts c)}
    )
)
SELECT row_id, unit_concept_id, exact_value
FROM ranked_values
WHERE recency = 1
