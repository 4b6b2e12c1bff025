"""The report: one HTML file that needs no network, no font and no other file."""
