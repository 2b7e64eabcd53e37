"""Three stand-ins for "cuda", chosen by `pytest --gpu=simulated|dry|real`. See docs/gpu.md."""
