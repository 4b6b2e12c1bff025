"""`python -m sumsq` is the `sumsq` command."""

from sumsq.cli import main

raise SystemExit(main())
