"""Turns a fit into a summary, a comparison, plots, an explanation or a report."""
