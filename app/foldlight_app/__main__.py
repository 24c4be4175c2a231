import sys

from foldlight_app.cli import main

sys.exit(main())
