"""Pictures of a fit. `kinds` says which suit a model, and loads no matplotlib; `drawing` makes them."""
