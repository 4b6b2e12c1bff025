"""Turns one call by the user into an immutable fit."""
