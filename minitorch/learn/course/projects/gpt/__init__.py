"""Project 2: a GPT that writes."""
