"""Peers that are written in Python. Each module has a VERSION and a function that yields its `plans`."""
