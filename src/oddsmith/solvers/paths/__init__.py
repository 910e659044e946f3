"""The optima for a whole sequence of penalties."""
