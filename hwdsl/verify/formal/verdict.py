"""What a proof has shown."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from .counterexample import Counterexample


@dataclass(frozen=True)
class Verdict:
    """The result of a proof. It is true only if `status` is "proved".

    "proved": nothing fails in any cycle. "bounded": nothing fails in as many cycles as were asked
    for, and later ones are open. "different": `counterexample` fails. "unknown": less was shown.
    Short of a proof, `depth` is the number of cycles in which nothing can fail.
    """

    status: Literal["proved", "bounded", "different", "unknown"]
    reason: str
    depth: int | None = None
    counterexample: Counterexample | None = field(default=None, repr=False)

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}"
