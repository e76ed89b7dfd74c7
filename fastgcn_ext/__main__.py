import sys

from fastgcn_ext.cli import main

sys.exit(main())
