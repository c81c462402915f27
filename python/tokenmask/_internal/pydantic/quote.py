"""The annotation for a field that is taken from a source."""

from dataclasses import dataclass
from typing import Annotated, Any


@dataclass(frozen=True, init=False)
class Quoted:
    """Marks a string or a number as one that a source must have.

    `Annotated[float, Quoted()]` takes from any source, and `Annotated[str, Quoted("mail")]` only
    from those that are named. `Quote` is short for `Annotated[str, Quoted()]`.
    """

    sources: tuple[str, ...]

    def __init__(self, *sources: str) -> None:
        object.__setattr__(self, "sources", sources)

    def __get_pydantic_json_schema__(self, node: Any, handler: Any) -> dict[str, Any]:
        return {**handler(node), "x-quote": list(self.sources) or True}


Quote = Annotated[str, Quoted()]
