"""The mood over time: counts by post time for all posts and for each watch, and alerts on them."""
