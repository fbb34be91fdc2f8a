"""`perfcore known`: listing the recorded slowdowns that affect given versions or an upgrade.

The command only looks them up, and measures nothing.
"""

from perfcore.analyses.known.one_side import known
from perfcore.analyses.known.upgrade_report import StatedSide, UpgradeReport, known_upgrade

__all__ = ["StatedSide", "UpgradeReport", "known", "known_upgrade"]
