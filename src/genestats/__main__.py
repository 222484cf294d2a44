"""``python -m genestats``."""

from genestats.cli import main

if __name__ == "__main__":
    main()
