"""The adapter for a Python object that is one replica, such as a Mesa model.

object ─► graph (of known kinds and constants) ─► codec ─► a row of the state
"""
