"""`python -m smc_localization` is the smc command."""

from smc_localization.cli.main import main

if __name__ == "__main__":
    raise SystemExit(main())
