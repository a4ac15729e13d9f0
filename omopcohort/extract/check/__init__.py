"""What is in a CDM, what is wrong with it, and what that means for an analysis."""
