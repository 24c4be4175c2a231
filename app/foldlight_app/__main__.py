"""`python -m foldlight_app` is the same as `foldlight`."""

import sys

from foldlight_app.cli.program import main

sys.exit(main())
