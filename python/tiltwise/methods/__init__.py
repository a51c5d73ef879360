"""One module or folder for each estimator, built from `solving` and `numerics`."""
