-- Gives the planner statistics for a new CDM.
ANALYZE {tables}
