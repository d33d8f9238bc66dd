import sys

from banditfit.cli import main

sys.exit(main())
