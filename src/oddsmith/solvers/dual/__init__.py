"""Close starts for a wide ridge, found in terms of the rows rather than the columns."""
