"""Cases for every operator, at odd sizes that fill vector tiles and keep two threads busy.

Each module here but `cases` has a generator `cases()`. tests/test_operators.py runs them all.
"""
