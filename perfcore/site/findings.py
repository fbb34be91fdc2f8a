"""What each source report claimed, and how to look up the same ratio in a survey."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from perfcore.releases.catalogue import catalogue, releases_of
from perfcore.results.maps import release_of
from perfcore.results.routes import Route, routes_from
from perfcore.results.surveys import CaseOnSide, Link
from perfcore.workloads import cases
from perfcore.workloads.needs import Program


@dataclass(frozen=True)
class RatioQuery:
    """The time of `new` over that of `old`: one case on two sides, or two modes on one."""

    old: CaseOnSide
    new: CaseOnSide

    def answer(self, links: Sequence[Link]) -> Route | None:
        if self.old.side == self.new.side:
            usable = [link for link in links if link.old.side == link.new.side == self.old.side]
        else:
            usable = [link for link in links if link.old.case == link.new.case == self.old.case]
        return routes_from(self.old, usable).get(self.new)

    @property
    def skip_reason(self) -> str | None:
        """What the release itself lacks. The machine that builds the site need have no compiler."""
        packages = catalogue()[release_of(self.new.side)].pins()
        needs = (need for need in cases()[self.new.case].mode.needs if not isinstance(need, Program))
        return next(filter(None, (need.unmet(packages) for need in needs)), None)

    @property
    def command(self) -> str:
        sides = [node.side for node in (self.old, self.new)]
        if self.old.case != self.new.case:
            sides = [f"{node.side} mode={node.case.split('/')[1]}" for node in (self.old, self.new)]
        return shlex.join(["perfcore", "compare", *sides, "-b", f"{self.new.case}$"])


@dataclass(frozen=True)
class ReportedClaim:
    """A claim, the ratio that was `reported` if one was, and where to look it up then and now."""

    text: str
    reported: float | None
    then: RatioQuery
    now: RatioQuery
    note: str = ""


@dataclass(frozen=True)
class SourceReport:
    title: str
    source: str
    address: str
    claims: Sequence[ReportedClaim]


def _modes(task: str, old: str, new: str, side: str) -> RatioQuery:
    operation, size = task.split("/")
    return RatioQuery(*(CaseOnSide(side, f"{operation}/{mode}/{size}") for mode in (old, new)))


def _sides(case: str, old: str, new: str) -> RatioQuery:
    return RatioQuery(CaseOnSide(old, case), CaseOnSide(new, case))


def reports() -> list[SourceReport]:
    def latest(beside: str) -> str:
        return releases_of(beside.partition("-")[0])[-1].name

    def of_modes(
        text: str, reported: float | None, task: str, old: str, new: str, side: str, note: str = ""
    ) -> ReportedClaim:
        return ReportedClaim(
            text, reported, _modes(task, old, new, side), _modes(task, old, new, latest(side)), note
        )

    def of_releases(text: str, reported: float | None, case: str, old: str, new: str) -> ReportedClaim:
        return ReportedClaim(text, reported, _sides(case, old, new), _sides(case, old, latest(new)))

    loop, kalman, sampler, build = (
        "control_flow.fizzbuzz/full", "kalman.filter/full", "l2hmc.train_step/200", "lazy_build.build/full"
    )  # fmt: skip
    tf115, tf21, tf22, tf23, tf214 = (
        f"tensorflow-{minor}" for minor in ("1.15", "2.1", "2.2", "2.3", "2.14")
    )
    newest, torch, seeded = latest(tf115), "torch-1.3", "lac.cycle/tf_session/full"
    return [
        SourceReport(
            "The same agent trains more slowly on TensorFlow 2",
            "rickstaa/LAC-TF2-TORCH-translation",
            "https://github.com/rickstaa/LAC-TF2-TORCH-translation",
            [
                of_releases("Training, against 1.15", 63 / 54, "lac.train/tf_session/full", tf115, tf23),
                of_releases(
                    "One action through Session.run, against 1.15",
                    None,
                    "lac.act/tf_session/small",
                    tf115,
                    tf23,
                ),
                of_releases("Eager code slowed after 2.2", None, "lac.cycle/tf_eager/full", tf22, tf23),
                ReportedClaim(
                    "The seed changes the time",
                    None,
                    _sides(seeded, tf23, f"{tf23} seed=6"),
                    _sides(seeded, newest, f"{newest} seed=6"),
                    "Here the amount of work never depends on the trajectory. In the report it did.",
                ),
            ],
        ),
        SourceReport(
            "A scalar loop in TensorFlow",
            "tensorflow/tensorflow#34500",
            "https://github.com/tensorflow/tensorflow/issues/34500",
            [
                of_modes("tf.function against Python", 4087 / 18, loop, "python", "tf_function", tf21),
                of_modes("A saved model against Python", 4046 / 18, loop, "python", "tf_saved_model", tf21),
                of_modes("XLA against Python", 0.71 / 18, loop, "python", "tf_xla", tf21),
            ],
        ),
        SourceReport(
            "The same loop in PyTorch",
            "pytorch/pytorch#30365",
            "https://github.com/pytorch/pytorch/issues/30365",
            [
                of_modes("Eager against Python", 4007 / 18, loop, "python", "torch_eager", torch),
                of_modes("TorchScript against Python", 2830 / 18, loop, "python", "torch_script", torch),
                of_modes(
                    "TorchScript from C++ against Python", 255 / 18, loop, "python", "torch_script_cpp", torch
                ),
            ],
        ),
        SourceReport(
            "A Kalman filter",
            "tensorflow/swift-apis#630",
            "https://github.com/tensorflow/swift-apis/issues/630",
            [
                of_modes(
                    "tf.function against Matlab",
                    2.5 / 0.1,
                    kalman,
                    "octave",
                    "tf_function",
                    tf21,
                    "Octave stands for Matlab, and lacks its compiler, so the ratios will differ.",
                ),
                of_modes(
                    "Swift against tf.function",
                    10 / 2.5,
                    kalman,
                    "tf_function",
                    "tf_eager",
                    tf21,
                    "Eager TensorFlow stands for Swift for TensorFlow, which dispatched in the same way.",
                ),
            ],
        ),
        SourceReport(
            "Graph, eager and traced code on equal terms",
            "TensorFlow commit 3002b10e",
            "https://github.com/tensorflow/tensorflow/commit/3002b10e",
            [
                of_modes("Eager against a graph", None, sampler, "tf_session", "tf_eager", tf115),
                of_modes("Traced against a graph", None, sampler, "tf_session", "tf_function", tf115),
            ],
        ),
        SourceReport(
            "NumPy inside a traced build",
            "NVlabs/sionna",
            "https://github.com/NVlabs/sionna",
            [
                ReportedClaim(
                    "A traced Sionna block against a Keras layer",
                    10,
                    _modes(build, "tf_keras_traced", "tf_sionna_traced", tf214),
                    _modes(build, "tf_keras_traced", "tf_block_traced", newest),
                    "On the latest release, a minimal block that builds in the same way stands for Sionna's.",
                ),
                of_modes(
                    "tf.init_scope is the cause: with it against without",
                    None,
                    build,
                    "tf_traced",
                    "tf_traced_init_scope",
                    tf214,
                    "A ratio near 1 clears it.",
                ),
            ],
        ),
    ]
