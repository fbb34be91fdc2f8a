"""`perfcore survey`: paired ratios along an axis of sides, and between the modes or variants on each."""

from collections.abc import Iterator

from perfcore.analyses.question import Question
from perfcore.analyses.survey.jobs import run_jobs
from perfcore.analyses.survey.plan import SurveyOptions
from perfcore.analyses.survey.records import PrintedSurvey, StoredSurvey, SurveyRecord
from perfcore.results.metrics import TIME
from perfcore.samples.store import Afresh
from perfcore.support.progress import say
from perfcore.timing.policy import SamplingPolicy


def survey(question: Question, options: SurveyOptions, policy: SamplingPolicy) -> Iterator[SurveyRecord]:
    """Yields the record after each job. What is in it from an earlier run is not measured again."""
    sides = question.all_sides()
    # The site's map is one of times.
    stored = sides[0].subject.publishable and policy.metric is TIME
    record = (StoredSurvey if stored else PrintedSurvey)(sides, options, policy)
    yield record
    # A stored survey knows which of its ratios are finished, and only --redo asks for those again.
    afresh: Afresh = "always" if options.redo else "never" if stored else "if answered"
    with policy.answering("survey", question, options, afresh=afresh) as policy:
        yield from _measured(record, options, policy)


def _measured(record: SurveyRecord, options: SurveyOptions, policy: SamplingPolicy) -> Iterator[SurveyRecord]:
    if options.scheduler and record.due:
        from perfcore.analyses.survey.cluster import run_jobs_on

        outcomes = run_jobs_on(options.scheduler, record.axis, record.due, policy)
    else:
        outcomes = run_jobs(record.axis, record.due, options, policy)
    for number, (job, outcome) in enumerate(outcomes, 1):
        if isinstance(outcome, str):
            record.problems.append(f"{job}: {outcome}")
        else:
            record.add(outcome)
        say(f"[{number} of {len(record.due)}] {job}: {outcome if isinstance(outcome, str) else 'done'}")
        yield record
