"""`python -m minitorch`"""

from minitorch.cli import main

raise SystemExit(main())
