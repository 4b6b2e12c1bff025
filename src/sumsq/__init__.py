"""Linear regression from exact sums."""
