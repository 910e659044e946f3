"""The array estimators. They check input, and turn a solver's status into a warning or error."""
