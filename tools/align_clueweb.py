"""A script entry point for `kbtext align`, with the same flags."""

from kbtext.align.__main__ import main

if __name__ == "__main__":
    main()
