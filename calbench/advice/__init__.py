"""Advice on a model's own scores: whether to calibrate them, how, and how sure that is.

evidence -> folds -> trials -> uncertainty -> comparison -> findings -> report
"""
