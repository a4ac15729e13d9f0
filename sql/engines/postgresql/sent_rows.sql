-- One row per element of the bound arrays.
SELECT * FROM unnest({arrays}) AS sent ({columns})
