"""Assignment of rows to the training, validation and test sets, and to cross-validation folds."""
