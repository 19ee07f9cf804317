"""Finds and runs a project's tests with unittest, or with Django's runner, which builds on it."""
