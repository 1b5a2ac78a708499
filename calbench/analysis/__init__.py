"""Rankings and their uncertainty."""
