"""The layers, a family to a file. Each holds its weights and settings, and calls `functional`."""
