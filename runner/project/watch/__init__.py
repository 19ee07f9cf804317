"""Watches what a project's tests do: the lines, files, processes and state that each one uses."""
