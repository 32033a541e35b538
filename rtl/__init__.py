"""The Amaranth core. Files that share a name with one in `golden_model` compute the same equations."""

import warnings

from amaranth.hdl import UnusedElaboratable

# A core is often built only to read its address map or its timing. Amaranth names the file that built a component.
warnings.filterwarnings("ignore", category=UnusedElaboratable, module=r".*\brtl\b.*|.*\bjobs\b.*")
