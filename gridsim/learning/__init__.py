"""Learning rules over plain arrays. They know nothing of electricity."""
