"""Writes labelled posts as tables that are safe to open in a spreadsheet."""
