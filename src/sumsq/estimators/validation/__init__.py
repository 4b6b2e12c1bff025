"""Cross-validation of any model. `folds` deals the rows, and `held_out` fits and scores each fold."""
