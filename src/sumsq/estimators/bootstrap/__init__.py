"""The bootstrap, for every estimator and for functions of the coefficients.

| Module | Has |
|---|---|
| `functions` | What is asked for, as linear forms in the coefficients and arithmetic on those |
| `units` | The rows or the clusters: their totals, and seeded draws of them |
| `resampling` | The coefficients of each resample: from sums where the algebra allows, and else by a fit |
| `wild` | The restricted wild bootstrap, and the interval that inverts its test |
| `tables` | The choice of a kind, and the table with its notes |
| `mediation` | Total, direct and indirect effects |
"""
