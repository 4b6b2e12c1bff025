"""The normal equations of least squares: their rank, their solution, and its bounds."""
