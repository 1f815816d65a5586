"""Live feeds, and what chooses and paces the posts of any source."""
