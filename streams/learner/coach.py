"""Checks gold labels, teaches the sane ones to the challenger, and serves it once it has won."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property

from stimmung.models.evidence import Evidence
from stimmung.models.fast.model import FastModel
from stimmung.models.online.drift import has_drifted
from stimmung.models.online.sanity import Sanity, agreement
from stimmung.models.online.trial import Bout, standing
from stimmung.schemas.messages import Label
from stimmung.streams.learner.course import ROUND, Doubt, Drift, course_key, read_course
from stimmung.streams.learner.ledger import Changes
from stimmung.streams.learner.lessons import (
    Labelled,
    Lesson,
    evidence_on,
    find_companions,
    kept_labels,
    lessons_of,
    look_up,
)
from stimmung.streams.learner.pupil import Pupil
from stimmung.streams.learner.records import POSTS, Remembered, changes_key
from stimmung.streams.stores.base import STATE, Transaction
from stimmung.streams.versions import Catalogue, Cause

_MOST_PENDING = 500
_LONGEST_RUN = 2 * ROUND
# Samples of which more contradict the model were picked as mistakes, whatever they claim.
_MOST_MISTAKES = 0.85
_TRIAL_POSTS = 2_000
_DRIFT_LABELS = 1_000
_KEPT_DRIFTS = 100


class Coach:
    """For one base model and one transaction. The outcome does not depend on the batches' sizes."""

    def __init__(
        self, transaction: Transaction, base: FastModel, count_lessons: Callable[[int], None]
    ) -> None:
        self.versions = Catalogue(transaction, base)
        self._transaction = transaction
        self._base = base
        self._lang = base.language.code
        self._count_lessons = count_lessons
        self._course = read_course(transaction, base)
        self._loaded: Pupil | None = None

    def follow(self, changes: Changes) -> None:
        """Where `changes` are not all that it has missed, it reads the kept labels instead."""
        course = self._course
        total = self._transaction.get(STATE, changes_key(self._lang), int) or 0
        given = changes.given
        if course.seen + changes.count != total:
            given = [one for one in self._kept if one.gold.number > course.seen]
            course.is_stale = True
        course.seen = total
        gone = {gold.number for gold in (*changes.replaced, *changes.taken_back)}
        course.is_stale |= any(map(course.has_learned, gone))
        course.pending = [one for one in course.pending if one[0] not in gone]
        course.checked = min(course.checked, len(course.pending))
        self._unlearn([gold.number for gold in changes.taken_back])
        for post_id, gold in given:
            if gold.number not in gone:
                course.pending.append((gold.number, post_id))
            if len(course.pending) >= course.checked + ROUND:
                self._check()

    def promote(self, *, trust_labels: bool) -> None:
        """An operator's decision: learn what waits unchecked, and serve the challenger."""
        course = self._course
        if trust_labels:
            course.is_stale |= bool(course.set_aside)
            course.set_aside, course.doubt, course.doubted = [], None, 0
        if not course.doubt:
            labelled = self._pending()
            self._pick_companions(labelled)
            self._pupil().learn(labelled)
            course.learned += len(labelled)
            self._settle()
        reason = " and trusted all labels" if trust_labels else ""
        self._publish("overruled", f"An operator promoted it{reason}.")

    def restore(self, number: int) -> None:
        """Serve a version again and learn on from it. Later labels are set aside."""
        course, version = self._course, self.versions.restore(number)
        course.doubted = max(
            0, course.doubted + course.learned + len(course.pending) - version.labels
        )
        self._settle()
        course.set_aside = [*version.set_aside, (version.through, course.settled)]
        course.learned, course.doubt, course.is_stale = version.labels, None, True
        course.trial, course.mistakes = [], []

    def pin(self, number: int | None) -> None:
        before = self.versions.served
        self.versions.pin(number)
        if self.versions.served != before:
            self._course.forget_served()

    def save(self) -> None:
        if self._loaded:
            self._loaded.save()
        self._transaction.put(STATE, course_key(self._base), self._course)

    def _check(self) -> None:
        """Labels wait until they have proved sane or not, so that bad ones are never learned."""
        course, labelled = self._course, self._pending()
        picked = self._pick_companions(labelled)
        if not (lessons := lessons_of(self._transaction, labelled)):
            self._settle()
            return
        # Posts that were picked for their served label compare only with others that had it.
        groups = [one.label if one.is_companion else picked.get(one.gold.number) for one in lessons]
        labels = [lesson.label for lesson in lessons]
        found = agreement(labels, evidence_on(lessons, self._base).logits, groups)
        sanity: Sanity = found.sanity(after_doubt=course.doubt is not None)
        if len(labels) >= _LONGEST_RUN and len(set(labels[-_LONGEST_RUN:])) == 1:
            sanity = "one-sided"
        elif sanity == "undecided" and len(labelled) >= _MOST_PENDING:
            sanity = "one-sided" if found.error > 0.05 else "random"

        if sanity == "undecided":
            course.checked = len(course.pending)
        elif sanity == "sane":
            self._accept(labelled, picked)
        else:
            self._set_aside(Doubt(sanity, found.share, len(labelled)))

    def _pick_companions(self, labelled: Sequence[Labelled]) -> dict[int, Label]:
        """Returns the served label of each post that is no fair sample, by its label's number."""
        own = [Lesson(one.text, one.label, one) for _, one in labelled if one.text and one.label]
        served = {
            lesson.gold.number: lesson.gold.served or label
            for lesson, label in zip(
                own, self._served_labels(evidence_on(own, self._base)), strict=True
            )
        }
        samples = [gold for _, gold in labelled if gold.origin == "sample"]
        mistakes = sum(gold.label != served[gold.number] for gold in samples)
        if mistakes <= _MOST_MISTAKES * len(samples):
            for gold in samples:
                del served[gold.number]
        for post_id, gold in labelled:
            if served.get(gold.number, gold.label) != gold.label and not gold.companions:
                find_companions(self._transaction, post_id, gold)
        return served

    def _accept(self, labelled: Sequence[Labelled], picked: dict[int, Label]) -> None:
        course, pupil = self._course, self._pupil()
        # Without companions, any change at all would win on corrections.
        mistakes = [
            gold for _, gold in labelled if picked.get(gold.number, gold.label) != gold.label
        ]
        is_fair = sum(len(gold.companions) for gold in mistakes) >= len(mistakes) / 2
        for start in range(0, len(labelled), ROUND):
            some = labelled[start : start + ROUND]
            lessons = lessons_of(self._transaction, some)
            evidence = evidence_on(lessons, self._base)
            answers = pupil.adaptation().apply(evidence).labels()
            rivals = evidence.labels(), self._served_labels(evidence)
            for lesson, answer, base, served in zip(lessons, answers, *rivals, strict=True):
                label, gold = lesson.label, lesson.gold
                is_sample = gold.number not in picked
                if is_sample or is_fair:
                    course.trial.append(Bout(label, answer, base, served, is_sample))
                if is_sample:
                    course.mistakes.append(int(answer != label))
            pupil.learn(some)
        del course.trial[:-_TRIAL_POSTS], course.mistakes[:-_DRIFT_LABELS]
        course.learned += len(labelled)
        course.doubt, course.has_untried_labels = None, not is_fair
        self._settle()

        if (result := standing(course.trial)).wins and not self.versions.is_pinned:
            self._publish("promoted", f"The challenger was {result}.")
        if has_drifted(course.mistakes):
            pupil.start_afresh()
            post = self._transaction.get(POSTS, labelled[-1].id, Remembered)
            time = datetime.fromtimestamp(post.time, UTC) if post and post.time else None
            drift = Drift(course.settled, time or datetime.now(UTC))
            course.drifts = [*course.drifts, drift][-_KEPT_DRIFTS:]
            # Evidence from before the change would only slow the next promotion.
            course.trial, course.mistakes = course.trial[-len(labelled) :], []

    def _set_aside(self, doubt: Doubt) -> None:
        course = self._course
        after = course.settled
        if course.set_aside and course.set_aside[-1][1] == after:
            after = course.set_aside.pop()[0]
        self._settle()
        course.set_aside.append((after, course.settled))
        course.doubted += doubt.labels
        if former := course.doubt:
            shares = former.agreement * former.labels + doubt.agreement * doubt.labels
            doubt.labels += former.labels
            doubt.agreement = shares / doubt.labels
            # A short run of swapped labels can pass for random.
            if doubt.sanity == "random" and doubt.agreement < 0.4:
                doubt.sanity = "swapped"
        course.doubt = doubt

    def _settle(self) -> None:
        course = self._course
        course.settled = course.pending[-1][0] if course.pending else course.settled
        course.pending, course.checked = [], 0

    def _unlearn(self, numbers: Sequence[int]) -> None:
        """A label that is taken back leaves the served model too, unless that is pinned."""
        version = self.versions.get(self.versions.served)
        if (count := sum(map(version.has_learned, numbers))) and not self.versions.is_pinned:
            labelled = [one for one in self._kept if version.has_learned(one.gold.number)]
            reason = f"Version {version.number} without {count:,} label(s) that were taken back."
            weights = self._taught(labelled).adaptation()
            self.versions.publish(
                weights, "relearned", reason, len(labelled), version.through, version.set_aside
            )
            self._course.forget_served()

    def _publish(self, cause: Cause, reason: str) -> None:
        course, weights = self._course, self._pupil().adaptation()
        spans = list(course.set_aside)
        self.versions.publish(weights, cause, reason, course.learned, course.settled, spans)
        course.forget_served()

    def _pupil(self) -> Pupil:
        course = self._course
        if course.is_stale:
            # Gradient steps cannot be undone, so a label is forgotten by learning all the others.
            labelled = [one for one in self._kept if course.has_learned(one.gold.number)]
            self._loaded = self._taught(labelled)
            course.learned, course.is_stale = len(labelled), False
        if self._loaded is None:
            self._loaded = Pupil(self._transaction, self._base, self._count_lessons)
            self._loaded.load()
        return self._loaded

    def _taught(self, labelled: Sequence[Labelled]) -> Pupil:
        pupil = Pupil(self._transaction, self._base, self._count_lessons)
        pupil.learn(labelled, [drift.number for drift in self._course.drifts])
        return pupil

    def _pending(self) -> list[Labelled]:
        return look_up(self._transaction, self._course.pending, self._lang)

    @cached_property
    def _kept(self) -> list[Labelled]:
        return kept_labels(self._transaction, self._lang)

    def _served_labels(self, evidence: Evidence) -> list[Label]:
        weights = self.versions.weights(self.versions.served)
        return (weights.apply(evidence) if weights else evidence).labels()
