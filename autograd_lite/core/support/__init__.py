"""What the engine needs around it: errors, labels, groups, and the state of a transform."""
