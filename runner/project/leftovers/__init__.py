"""Finds what tests leave behind for later ones: in memory, in files and in the process."""
