"""Presenting results: the result classes, their figures, pages and methods paragraphs."""
