"""Writes files: tables that are safe to open in a spreadsheet, corpora, and atomic replacement."""
