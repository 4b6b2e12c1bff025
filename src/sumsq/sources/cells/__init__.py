"""What a cell means, whatever its source: its value, its level, its zone, and the marks and codes for
missing.
"""
