"""Penalties and constraints, which are both convex quadratics with kinks or bounds."""
