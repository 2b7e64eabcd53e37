"""Project 3: a new operation, with its fused kernel."""
