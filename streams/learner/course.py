"""How far a base model's challenger has come, and why it is not served."""

from datetime import datetime
from typing import Final

from msgspec import Struct

from stimmung.models.fast.model import FastModel
from stimmung.models.online.sanity import Sanity
from stimmung.models.online.trial import Bout, standing
from stimmung.streams.learner.lessons import Place
from stimmung.streams.stores.base import STATE, Transaction
from stimmung.streams.versions import Spans, challenger_key, is_in, labels_before_guard

# Labels are checked, and the challenger tried, in rounds of this many.
ROUND: Final = 25

_FAULTS = {
    "random": "look random: {share:.0%} of pairs agree with the base model, and 50% is chance",
    "swapped": "look swapped: only {share:.0%} of pairs agree with the base model on which post "
    "is the more positive",
    "one-sided": "are too much alike to be checked",
}


class Doubt(Struct):
    """Why the latest labels were set aside, and how many in a row."""

    sanity: Sanity
    agreement: float
    labels: int

    def __str__(self) -> str:
        fault = _FAULTS[self.sanity].format(share=self.agreement)
        return f"The labels look wrong, and are set aside. The last {self.labels:,} {fault}."


class Drift(Struct):
    """The label at which a change was noticed, and the time of its post."""

    number: int
    time: datetime


class Course(Struct):
    """Labels go by their numbers. Each up to `settled` was learned, or is in `set_aside`."""

    seen: int = 0
    settled: int = 0
    set_aside: Spans = []
    # The labels that have proved neither sane nor wrong yet, and how many of them were checked.
    pending: list[Place] = []
    checked: int = 0
    doubt: Doubt | None = None
    learned: int = 0
    doubted: int = 0
    # The challenger knows a label that it should not.
    is_stale: bool = False
    trial: list[Bout] = []
    has_untried_labels: bool = False
    mistakes: list[int] = []
    drifts: list[Drift] = []

    def has_learned(self, number: int) -> bool:
        return number <= self.settled and not is_in(self.set_aside, number)

    def status(self) -> str:
        """For people."""
        if self.doubt:
            return str(self.doubt)
        if not self.trial and self.has_untried_labels:
            return (
                "Held back: corrections cannot show that the challenger is better, "
                "unless the feed has posts that were left uncorrected."
            )
        if not self.trial:
            return f"The challenger waits for labels, which are checked {ROUND} at a time."
        result = standing(self.trial)
        if result.beats_base and not result.over_served.posts:
            return "The challenger has learned nothing since the served version."
        return f"{'Ready' if result.wins else 'Held back'}: the challenger is {result}."

    def forget_served(self) -> None:
        """Another version is served now, against which the challenger has yet to be tried."""
        for bout in self.trial:
            bout.served = None


def course_key(base: FastModel) -> str:
    return f"{challenger_key(base)}:course"


def read_course(transaction: Transaction, base: FastModel) -> Course:
    if course := transaction.get(STATE, course_key(base), Course):
        return course
    learned = labels_before_guard(transaction, base)
    return Course(seen=learned, settled=learned, learned=learned)
