-- One row if the site has any observation period, and otherwise none.
SELECT 1 AS found
FROM (SELECT 1 AS one) single
WHERE EXISTS (SELECT 1 FROM @cdm.observation_period p)
