"""The check loss of a quantile: a point near its minimum, and then the minimum itself."""
