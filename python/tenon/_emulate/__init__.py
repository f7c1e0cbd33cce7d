"""Runs a script in Python itself, with the meaning that the language gives it."""
