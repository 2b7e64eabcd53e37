"""Tools for seeing what autograd does, and a course in building it."""
