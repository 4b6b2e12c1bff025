"""Turns a solution, and further passes over rows, into errors, tests, intervals and diagnostics."""
