"""The feature-based methods: a linear classifier over what each paper finds in a message."""
