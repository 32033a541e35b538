"""The bit-exact streaming learner, and the streams and metrics that it is judged on."""
