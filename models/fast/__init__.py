"""The default method: a linear model whose cost per post is one table lookup per token."""
