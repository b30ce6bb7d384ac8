"""The eight-parameter contour model, its priors and likelihoods, and the optimiser. Stateless across frames."""
