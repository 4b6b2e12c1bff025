"""Frames, arrays and iterables as sources."""
