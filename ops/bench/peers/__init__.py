"""What Stimmung is measured against, each written as its own documentation suggests."""
