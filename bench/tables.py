"""Prints Markdown tables."""

from contestants import Case


def row(*cells: object) -> None:
    texts = [f"{cell:,.0f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print("| " + " | ".join(texts) + " |", flush=True)


def head(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def times(ratio: float) -> str:
    return f"{ratio:.2f}x"


def sizes(case: Case) -> str:
    return f"{case.embed}, {case.hidden}, {case.batch}"
