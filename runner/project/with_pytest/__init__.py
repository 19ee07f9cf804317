"""Finds and runs a project's tests with its own pytest."""
