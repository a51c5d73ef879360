"""Exact draws: Poisson rejection, its transcripts and their audit."""
