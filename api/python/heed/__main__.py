"""`python -m heed` is the `heed` command."""

from _heed_command import main

main()
