-- One row per anchor with a record on or before its index day: on how many distinct days.
-- @first_day: the earliest day that counts, from the index day.
SELECT row_id, COUNT(DISTINCT record_day) AS day_count
FROM anchored_records
WHERE days_from_index BETWEEN @first_day AND 0
GROUP BY row_id
