"""Patient rankings, Cox and logistic models, and chart-review lists from an OMOP CDM."""

__version__ = "0.1.0"
