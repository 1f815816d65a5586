"""The bench: trains and scores methods on corpora, and says which differences are real."""
