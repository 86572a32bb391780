"""Making training data from unlabelled footage."""
