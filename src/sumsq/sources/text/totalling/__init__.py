"""The rows of a table that only sum up others."""
