"""How a column's numbers and dates are written, and reading its cells accordingly."""
