"""What every method that trains with PyTorch shares."""
