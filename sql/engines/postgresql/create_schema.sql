-- The schema of a new CDM.
CREATE SCHEMA {schema}
