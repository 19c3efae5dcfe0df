"""What a model is: features, layers and exact numbers."""
