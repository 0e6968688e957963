"""Reads any supported file as a table of strings. The entry point is `formats.open_table`."""
