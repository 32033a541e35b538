"""The scikit-learn estimator, and the model under it that drives any back end."""
