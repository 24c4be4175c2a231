import sys

from foldlight_app.cli.program import main

sys.exit(main())
