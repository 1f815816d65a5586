"""The public corpora that `stimmung corpus fetch` gets, each from a pinned commit."""
