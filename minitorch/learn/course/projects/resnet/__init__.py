"""Project 1: a residual network on images."""
