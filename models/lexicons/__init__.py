"""Polarity lexicons as the thesis's methods use them."""
