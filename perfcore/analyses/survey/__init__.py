"""`perfcore survey`: compare cases across a series of sides, such as a package's releases.

It can also compare different implementations of one task with each other, on the same side.
"""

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
    """Compare the cases across a series of sides, and yield the results so far as they grow.

    The first yield comes before any measuring, and another follows each job. Ratios that an earlier
    run stored are not measured again.
    """
    sides = question.all_sides()
    # Only times are stored, since the site's maps show no other metric.
    stored = sides[0].subject.publishable and policy.metric is TIME
    record_type = StoredSurvey if stored else PrintedSurvey
    record = record_type(sides, options, policy)
    yield record
    afresh: Afresh
    if options.redo:
        afresh = "always"
    elif stored:
        # A stored survey knows which of its ratios are finished, and only --redo repeats those.
        afresh = "never"
    else:
        afresh = "if answered"
    with policy.answering("survey", question, options, afresh=afresh) as policy:
        yield from _run_due_jobs(record, options, policy)


def _run_due_jobs(
    record: SurveyRecord, options: SurveyOptions, policy: SamplingPolicy
) -> Iterator[SurveyRecord]:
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
