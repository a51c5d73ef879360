"""Arrays in, arrays out. Nothing here knows of problems or solvers."""
