"""What commands print: results on stdout; progress and warnings on stderr."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_STRIDE = 256  # items between two moves of the bar


def tell(text: str) -> None:
    """Print what is not a result."""
    print(text, file=sys.stderr, flush=True)


def warn(*texts: str) -> None:
    """Tell each as a warning."""
    for text in texts:
        tell(f"smc: warning: {text}")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Print rows of a label and numbers, in columns."""
    label, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(label), *map(str.rjust, cells, widths), sep="   ")


@contextmanager
def progress_bar(label: str, items: Iterable[Item], total: int | None) -> Iterator[Iterator[Item]]:
    """Pass the items on, and show on a terminal how many have been taken."""
    if not sys.stderr.isatty():
        yield iter(items)
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, refresh_per_second=5) as bar:
        task = bar.add_task(label, total=total)

        def counted() -> Iterator[Item]:
            for count, item in enumerate(items):
                if not count % _STRIDE:
                    bar.update(task, completed=count)
                yield item

        yield counted()
