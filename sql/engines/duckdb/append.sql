-- Adds the registered batch of rows to a new CDM.
INSERT INTO {table} BY NAME SELECT * FROM batch
