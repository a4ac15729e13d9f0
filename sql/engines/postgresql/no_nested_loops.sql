-- The planner guesses one row for a deep CTE, and would loop over a million for each of them.
SET LOCAL enable_nestloop = off
