"""The kinds of component, for asking a `Registry` for one by name. Analyses add their own."""

from typing import Any

from losvd.api.kinds import ANALYSIS as ANALYSIS
from losvd.api.kinds import BINNING as BINNING
from losvd.api.kinds import CONFIG_FORMAT as CONFIG_FORMAT
from losvd.api.kinds import LIBRARY as LIBRARY
from losvd.api.kinds import LINE_LIST as LINE_LIST
from losvd.api.kinds import MEASUREMENT as MEASUREMENT
from losvd.api.kinds import PRIOR as PRIOR
from losvd.api.kinds import READER as READER
from losvd.api.kinds import REDUCER as REDUCER
from losvd.api.kinds import TERM as TERM
from losvd.api.kinds import WRITER as WRITER
from losvd.api.names import analysis_attribute
from losvd.api.registry import Registry as Registry


def __getattr__(name: str) -> Any:
    return Registry().kinds if name == "KINDS" else analysis_attribute(__name__, name)
