"""Three stand-ins for "cuda", chosen by `pytest --gpu=simulated|emulated|real`. See docs/gpu.md."""
