"""Learning from feedback: a river softmax on top of a base model that never changes."""
