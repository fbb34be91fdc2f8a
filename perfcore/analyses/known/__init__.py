"""`perfcore known`: looking up the confirmed slowdowns of a side or an upgrade, without measuring."""

from perfcore.analyses.known.one_side import known
from perfcore.analyses.known.upgrade_report import StatedSide, UpgradeReport, known_upgrade

__all__ = ["StatedSide", "UpgradeReport", "known", "known_upgrade"]
