"""The array estimators: check input, run a solver, and turn its status into a warning or an error."""
