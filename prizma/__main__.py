import sys

from prizma.cli import main

sys.exit(main())
