"""Turns Python's functions, tensor expressions and schedules into text for the C compiler."""
