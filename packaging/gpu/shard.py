"""Runs a share of a module's unit tests, so that several cores can run them all.

usage: shard.py MODULE INDEX COUNT
"""

import sys
import unittest
from collections.abc import Iterator


def flattened(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from flattened(test) if isinstance(test, unittest.TestSuite) else [test]


def main(module: str, index: str, count: str) -> None:
    tests = list(flattened(unittest.TestLoader().discover(".", f"{module}.py")))
    if not tests:
        raise SystemExit(f"there are no tests in {module}")
    share = unittest.TestSuite(tests[int(index) :: int(count)])
    sys.exit(not unittest.TextTestRunner(verbosity=2).run(share).wasSuccessful())


if __name__ == "__main__":
    main(*sys.argv[1:])
