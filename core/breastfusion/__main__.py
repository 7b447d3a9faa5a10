import sys

from breastfusion.cli.main import main

sys.exit(main())
