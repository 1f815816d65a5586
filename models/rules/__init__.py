"""The lexicon methods: rules score a message's polar terms, and tuned limits make that a label."""
