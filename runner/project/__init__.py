"""Runs a project's tests, in steps that the supervisor sends."""
