"""The learner in integers, which the RTL must match bit for bit, and the streams and peers that it is judged beside.

Start at `core.py`. A file that shares its path with one in `prizma.rtl` computes the same equations.
"""
