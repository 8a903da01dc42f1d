"""`python -m tams`, which is also how torchrun starts it."""

import sys

from tams.cli import main

sys.exit(main())
