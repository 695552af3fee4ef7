"""Columns that a wildcard matches, but that may be no imaging.

No list can hold every clinical score. So a wildcard that spells out no prefix, such as `*` or
`*_mean`, needs a reason to trust a column: the name of a part or measure of the brain, a twin on
the other side, or a place in the numbered series that makes up most of the table.
"""

import re
from collections import Counter

import numpy as np

from psyfold.arrays import Floats
from psyfold.sources.morphometry.region_names import region_named
from psyfold.sources.morphometry.spellings import is_exported_size
from psyfold.study.ids import grouped

TRUSTING = "**"  # the wildcard by which a user vouches for unknown names
_SCORES = re.compile(
    r"(mmse|moca|cdr|adas|ravlt|panss|bprs|ham[ad]|hdrs|madrs|ymrs|ybocs|ados|updrs|edss|phq|apoe"
    r"|wais|wisc|euler|qc|symptom|diagnos).*|(f|fs|v|p)?iq|faq|gds|npi|sa[np]s|b[ad]i|gaf|cgi|srs"
    r"|assessment|battery|stai|qa|quality|rating|holes|[sc]nr|cjv|efc|fber|meanfd|dvars|motion|check|art[ie]facts?"
)
_TRAITS = re.compile(  # which a measure's name may mention too, as in `lh_insula_z_score`
    r"age|sex|gender|edu.*|ses|bmi|height|weight|hand.*|dose|cpz|onset|duration|dx|group|status|id"
    r"|site|scanner|date|dob|(day|month|year)s?|scores?|scale|severity|iqr|fd|grip|peg.*|tapping"
)
_IMAGING = re.compile(  # a word of a name
    r".*(hipp|amyg|thalam|caudate|putamen|pallid|accumb|insula|cingul|frontal|parietal|temporal"
    r"|occipital|cereb|vermal|vermis|ventric|callos|chiasm|brain|cortex|cortic|gyr|sulc|fascic"
    r"|hypointens|lesion|lacun|bleed|thick|curv|atroph|asymm|myelin|perfus|connectiv|streamline).*"
    r"|pole|lob(e|ule)s?|pons|medulla|matter|tracts?|area|vol(ume)?s?|rois?|regions?|parcel"
    r"|networks?|nod(e|al)|edge|degree|clustering|path|betweenness|centrality|efficiency|modularity"
    r"|[es]?tiv|icv|tbv|v?(gm|csf)v?|wm[hv]|vwm|fa|md|rd|f?alff|reho|suvr|cbf|dmn"
)
_WHOLE_NAMES = re.compile(  # CAT12's regions, and ENIGMA-DTI's tracts
    r"WM|[lrb][A-Z\d]\w+|[APS]?CR|([AP]L|RL)?IC|[BGS]?CC|CG[CH]|CST|EC|FX(.?ST)?|[IS]FO|PTR|SLF|SS|UNC"
)
_SIDES = re.compile(r"(?i:(?<![a-z])(left|right|[lr]h?)(?![a-z])|^(left|right))|^[lr]h?|[\W_]")
_LARGEST_SCORE = 200


def is_imaging(name: str) -> bool:
    """Whether a name speaks of a part or a measure of the brain."""
    by_word = any(map(_IMAGING.fullmatch, _words(name))) or _WHOLE_NAMES.fullmatch(name)
    without_side = len(name) > 4 and region_named(f"left {name}")
    return bool(by_word or is_exported_size(name) or region_named(name) or without_side)


def find_suspects(pattern: str, columns: dict[str, Floats]) -> set[str]:
    """Find the columns that look like scores, or that give `*` no reason to trust them."""
    known = {name: column[~np.isnan(column)] for name, column in columns.items()}
    columns = {name: values for name, values in known.items() if len(values)}
    words = {name: _words(name) for name in columns}
    # A word that the pattern spells out, or that every column has, says what is measured.
    meant = _words(pattern) | (set.intersection(*words.values()) if len(words) > 2 else set())
    others = {name for name in columns if not is_imaging(name)}
    suspects = {
        name
        for name in columns
        for word in words[name] - meant
        if _SCORES.fullmatch(word) or (name in others and _TRAITS.fullmatch(word))
    }
    coarse = {name for name, column in columns.items() if _is_coarse(column)}
    if len(coarse) < len(columns) and pattern != TRUSTING:
        suspects |= coarse & others
    if len(columns) == 1 or pattern == TRUSTING or re.match(r"[^\W_]{2}", pattern):
        return suspects
    stems = Counter(_SIDES.sub("", name) for name in columns)
    unknown = {name for name in others if stems[_SIDES.sub("", name)] == 1}
    series = _numbered(unknown - suspects)
    dominates = len(series) >= 3 * (len(columns) - len(unknown | suspects))
    return suspects | (unknown - series if dominates else unknown)


def _numbered(names: set[str]) -> set[str]:
    """Find the largest set of names that differ only in their numbers."""
    series = grouped(sorted(names), lambda name: re.sub(r"\d+", "0", name)).values()
    return set(max((same for same in series if len(same) > 2), key=len, default=()))


def _words(name: str) -> set[str]:
    parts = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name) + re.findall(r"[A-Za-z]+", name)
    return {part.lower() for part in parts}


def _is_coarse(values: Floats) -> bool:
    """Whether these are small whole numbers, or negative ones such as Euler's."""
    return bool(np.ptp(values) and not (values % 0.5).any() and np.median(values) <= _LARGEST_SCORE)
