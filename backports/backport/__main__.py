import sys

from backport.cli.main import main

sys.exit(main())
