"""Runs snippets, each in a one-use child of a warm template."""
