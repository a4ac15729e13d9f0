-- One row per anchor, window and concept: on how many distinct days it was recorded.
SELECT row_id, window_id, concept_id, COUNT(DISTINCT record_day) AS day_count
FROM windowed_records
GROUP BY row_id, window_id, concept_id
