"""Turns the tables of functions and constants into headers and entry points."""
