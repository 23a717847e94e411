"""Text files as people save them: tables, masks and resolution curves."""

from losvd.textfiles.columns import find_column as find_column
from losvd.textfiles.columns import has_names as has_names
from losvd.textfiles.columns import numbers as numbers
from losvd.textfiles.maskfile import read_mask as read_mask
from losvd.textfiles.resolution import read_resolution as read_resolution
from losvd.textfiles.tables import is_named_as_text as is_named_as_text
from losvd.textfiles.tables import read_table as read_table
