import sys

from openworld_services.cli import main

sys.exit(main())
