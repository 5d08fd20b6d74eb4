"""`python -m hwdsl` is the `hwdsl` command."""

from hwdsl.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
