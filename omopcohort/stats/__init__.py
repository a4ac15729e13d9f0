"""Arrays in, arrays out. Nothing here knows of OMOP or of tables."""
