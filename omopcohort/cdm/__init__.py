"""Reading a CDM: engines, the catalogue of what is read, and the SQL templates."""
