"""What happens to a text before a model sees it: detection, normalization, lexicon scoring."""
