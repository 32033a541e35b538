"""Every line of LLVM that makes the golden model fast. Nothing here knows the learning rule, or changes a result."""
