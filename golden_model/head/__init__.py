"""Each expert's classifier, for granularity "domain"."""
