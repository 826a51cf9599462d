"""Groups of unknowns, the test behind an alert, and drift. Arrays in, arrays out."""
