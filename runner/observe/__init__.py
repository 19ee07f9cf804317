"""Reports what tests and scripts do, for the search for a missing test. It decides nothing."""
