"""Bins that failed in some replicates and not in others."""

import numpy as np

from genestats.core.arguments import public
from genestats.core.checks import check_level, counted
from genestats.core.findings import Findings, notice
from genestats.hic.data.contacts import Contacts, check_contacts
from genestats.hic.data.masks import Mask
from genestats.hic.data.regions import describe_bins

_FEWEST_EXPECTED = 40  # a fifth of that or less has a Poisson chance of 1e-9


@public
def find_failed_bins(contacts: Contacts, *, max_share: float = 0.2) -> Mask:
    """Find bins with under `max_share` of their due contacts in a replicate, by the others' median.

    A deletion or a lost restriction site does that; compartments and a lost copy do not. A bin
    must be due 40 contacts, so counting noise gives no false alarm.

    Returns
    -------
    Mask
        The bins to leave out. It is empty for a single map.

    References
    ----------
    Imakaev et al. (2012). Nature Methods 9, 999.
    """
    check_contacts(contacts)
    n, share = len(contacts.bins), check_level(max_share, "max_share")
    failed, findings = np.zeros(n, bool), Findings()
    if len(contacts._maps) > 1:
        limits = np.arange(n) + 1, np.full(n, n)
        coverage = np.array([m.products(1.0 - contacts.mask.bins, *limits) for m in contacts._maps])
        depth = np.maximum(coverage.sum(axis=1, keepdims=True), 1)
        for at, name in enumerate(contacts.conditions.index):
            due = np.median(np.delete(coverage / depth, at, axis=0), axis=0) * depth[at]
            if (low := (due >= _FEWEST_EXPECTED) & (coverage[at] < share * due)).any():
                first = describe_bins(contacts.bins, low.argmax(), low.argmax())
                message = (
                    f"In {name}, {counted(int(low.sum()), 'bin')} have under {share:.0%} of the "
                    f"contacts that the other maps predict; the first is {first}."
                )
                findings += [notice("failed_bins", message, replicate=name, n=low.sum())]
                failed |= low
    return Mask(bins=failed, findings=findings)
