-- One row per anchor with a record: the day of the first, and of the one that confirms it.
-- Days are counted from the anchor's index day.
-- @min_dates: which distinct date confirms.
WITH distinct_days AS (
  SELECT DISTINCT row_id, days_from_index
  FROM anchored_records
),
numbered_days AS (
  SELECT row_id, days_from_index,
    ROW_NUMBER() OVER (PARTITION BY row_id ORDER BY days_from_index) AS date_number
  FROM distinct_days
)
SELECT row_id,
  MIN(days_from_index) AS first_day,
  MIN(CASE WHEN date_number = @min_dates THEN days_from_index END) AS confirming_day
FROM numbered_days
GROUP BY row_id
