-- One row per record, anchor, and window that holds the record. Concept 0 is never a feature.
-- @input.windows: window_id, first_day, last_day, counted from the index day.
SELECT w.window_id, r.*
FROM anchored_records r
JOIN @input.windows w ON r.days_from_index BETWEEN w.first_day AND w.last_day
WHERE r.concept_id <> 0
