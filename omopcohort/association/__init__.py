"""Is this exposure tied to this disease? Cox and logistic models."""
